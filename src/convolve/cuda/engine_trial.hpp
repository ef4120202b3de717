#pragma once

#include <string>

#include "src/convolve/convolver.hpp"

namespace rldecon::cuda {

/// Of the fused engine or of views, against cuFFT on the full grid.
struct TrialVerdict {
  bool agrees = false;
  /// Only the fused engine is timed.
  bool is_faster = false;
  /// What was found, for the report.
  std::string summary;
  /// Memory ran out or slowed an engine, so another trial may find otherwise.
  bool short_of_memory = false;
};

/// The job that the trial runs in place of `workload`.
Workload trial_workload(const Workload& workload);

/// Runs cuFFT and the workload's views on `gpu`, on a few kernels of its grid and box. Without
/// views it runs the fused engine, which must cover that grid. Throws DeviceError, and with views
/// OutOfMemory.
TrialVerdict try_engines(const Workload& workload, int gpu);

}  // namespace rldecon::cuda
