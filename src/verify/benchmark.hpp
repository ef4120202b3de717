#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/verify/simulation.hpp"
#include "src/verify/statistics.hpp"

namespace rldecon::verify {

/// A simulated job to time. Its PSF is made a plane at a time, and its volume is never read whole.
struct BenchmarkJob {
  Shape volume{41, 2048, 2048};
  /// The PSF's shape, which is `volume` if this is unset.
  std::optional<Shape> psf_shape;
  /// In place of the simulated PSF. The frame is still simulated, which changes no time.
  std::optional<PlaneSource> psf;
  Options options;
  int warm_iterations = 10;
  /// Along each side of the array.
  int lenslets = Scene{}.lenslets;
};

/// Times are in seconds, each from an idle device to an idle device. All but the plan's are one
/// frame's share of a whole batch.
struct BenchmarkResult {
  Shape psf;
  Shape frame;
  PlanOutline outline;
  EngineInfo engine;
  /// The time to make the plan, which draws, prepares and transforms the PSF.
  double plan_seconds = 0;
  /// The time to load a frame and make the first estimate.
  double start_seconds = 0;
  double first_iteration_seconds = 0;
  /// The time of each iteration after the first, in order.
  std::vector<double> warm_seconds;
  Summary warm;
  /// The bytes that any engine must move in an iteration: it reads and writes the estimate, and
  /// reads the spectrum.
  std::size_t least_traffic_bytes = 0;
  /// The peak host memory of the whole process.
  std::size_t peak_resident_bytes = 0;

  /// Divides least_traffic_bytes by the median time, which gives a lower bound on the bandwidth.
  [[nodiscard]] double bytes_per_second() const {
    return static_cast<double>(least_traffic_bytes) / warm.median;
  }
};

/// Throws the same errors as Plan, and Error if the timed iterations leave NaN or Inf in the
/// estimate.
BenchmarkResult benchmark(const BenchmarkJob& job);

/// Formats the result as a small table. Every line ends with a newline.
std::string to_string(const BenchmarkResult& result);

}  // namespace rldecon::verify
