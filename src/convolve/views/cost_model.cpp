#include "src/convolve/views/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace rldecon {

int useful_batch(const Workload& workload) {
  if (workload.views.empty()) return 1;
  // The products take four frames at a time.
  return 4 * static_cast<int>(std::clamp<Index>((std::ssize(workload.views) + 1) / 4, 1, 4));
}

double iteration_cost(const Workload& workload) {
  // Nanoseconds for each point of a grid, fitted to `rldecon bench` on two cores with AVX-512.
  constexpr double kColumns = 0.45;
  constexpr double kRows = 0.5;
  constexpr double kKernelRead = 0.17;
  constexpr double kProduct = 0.03;
  const auto real = [](Index number) { return static_cast<double>(number); };
  const double points = real(workload.grid.size());
  const double planes = real(workload.kernels);
  const double views = real(std::ssize(workload.views));
  const double stored_rows = real(workload.box.height) / real(workload.grid.height);
  const double transforms = points * (planes * (kColumns + kRows * stored_rows) +
                                      std::max(views, 1.0) * (kColumns + kRows));
  if (views == 0) return transforms;
  const auto in_batch_of = [&](int frames) {
    return transforms + points * planes * views * (kProduct + kKernelRead / frames);
  };
  return std::sqrt(in_batch_of(1) * in_batch_of(useful_batch(workload)));
}

}  // namespace rldecon
