#pragma once

#include <string>

#include "src/convolve/convolver.hpp"

namespace rldecon::cuda {

struct TrialVerdict {
  bool fused_agrees = false;
  bool fused_is_faster = false;
  /// What was found, for the report.
  std::string summary;
  /// Memory ran out or slowed an engine, so another trial may find otherwise.
  bool short_of_memory = false;
};

/// The job that the trial runs in place of `workload`.
Workload trial_workload(const Workload& workload);

/// Runs both engines on `gpu`, on a few kernels of the workload's grid and box. The fused engine
/// must cover that grid. Throws DeviceError.
TrialVerdict try_engines(const Workload& workload, int gpu);

}  // namespace rldecon::cuda
