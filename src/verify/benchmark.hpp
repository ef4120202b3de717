#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::verify {

/// A simulated job to time. Its PSF is made a plane at a time, and its volume is never read whole.
struct BenchmarkJob {
  Shape volume{41, 2048, 2048};
  /// Unset, it is `volume`.
  std::optional<Shape> psf_shape;
  Options options;
  int warm_iterations = 10;
};

/// Times are in seconds, each from an idle device to an idle device.
struct BenchmarkResult {
  Shape psf;
  Shape frame;
  PlanOutline outline;
  EngineInfo engine;
  /// Making the plan, which draws, prepares and transforms the PSF.
  double plan_seconds = 0;
  /// Taking in a frame and making the first estimate.
  double start_seconds = 0;
  double first_iteration_seconds = 0;
  /// Each later iteration, in order.
  std::vector<double> warm_seconds;
  Summary warm;
  /// What no engine can avoid moving in an iteration: the estimate in and out, and the spectrum in.
  std::size_t least_traffic_bytes = 0;
  /// Of the whole process, on the host.
  std::size_t peak_resident_bytes = 0;

  /// least_traffic_bytes over the median: a lower bound on what the memory delivered.
  [[nodiscard]] double bytes_per_second() const {
    return static_cast<double>(least_traffic_bytes) / warm.median;
  }
};

/// Throws what Plan does, and Error if the iterations timed left the estimate not finite.
BenchmarkResult benchmark(const BenchmarkJob& job);

/// A small table, each line ended.
std::string to_string(const BenchmarkResult& result);

}  // namespace rldecon::verify
