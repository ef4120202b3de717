#include "src/convolve/views/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace rldecon {

int useful_batch(const Workload& workload) {
  if (workload.views.empty()) return 1;
  // The products take four frames at a time.
  return 4 * static_cast<int>(std::clamp<Index>((std::ssize(workload.views) + 1) / 4, 1, 4));
}

double iteration_cost(const Workload& workload, bool on_host) {
  // Nanoseconds for each point of a grid. They were fitted to `rldecon bench` with --views on and
  // off, on 19 jobs of 4 to 29 views, with two Zen 5 cores. The ratio was mostly within a quarter.
  constexpr double kFullColumns = 0.38;
  constexpr double kFullRows = 0.76;
  // A view's grid stays in the cache between its columns and its rows.
  constexpr double kColumnsOrRows = 0.32;
  constexpr double kView = 0.7;
  constexpr double kKernelRead = 0.25;
  constexpr double kProduct = 0.04;
  const auto real = [](Index number) { return static_cast<double>(number); };
  const double points = real(workload.grid.size());
  const double planes = real(workload.kernels);
  const double views = real(std::ssize(workload.views));
  const double stored_rows = real(workload.box.height) / real(workload.grid.height);
  if (views == 0) return points * planes * (kFullColumns + kFullRows * stored_rows);
  const auto in_batch_of = [&](int frames) {
    return points * (planes * kColumnsOrRows * (1 + stored_rows) + views * kView +
                     planes * views * (kProduct + kKernelRead / frames));
  };
  // For 9 views of 41 depths, this model gives views 0.31 of the full grid's time. On an H200, a
  // prototype of them took 0.54 of the fused engine's.
  constexpr double kOnGpu = 1.75;
  return (on_host ? 1 : kOnGpu) * std::sqrt(in_batch_of(1) * in_batch_of(useful_batch(workload)));
}

}  // namespace rldecon
