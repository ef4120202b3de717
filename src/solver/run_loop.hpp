#pragma once

#include <memory>

#include "rldecon/plan.hpp"
#include "src/solver/solver.hpp"

namespace rldecon {

/// A run whose last work may be only queued, so that the next frame can be queued behind it. Any
/// thread may ask how it ended, which waits for it.
class QueuedRun {
 public:
  /// Queues the iterations of a solver that has started. Throws Cancelled.
  QueuedRun(ComputeDevice& device, Solver& solver, const RunOptions& run);

  /// Throws InputError if the volume is not finite.
  [[nodiscard]] RunResult result() const;
  [[nodiscard]] bool is_finite() const;
  /// Whether the volume is 0 everywhere.
  [[nodiscard]] bool is_dark() const;
  /// Where the device began on this frame, and where it ended.
  [[nodiscard]] const Fence& begun() const { return *begun_; }
  [[nodiscard]] const Fence& solved() const { return *solved_; }

 private:
  /// It is complete except for the last divergences, which may still be on the device.
  RunResult result_;
  Convention convention_;
  bool tracked_;
  std::shared_ptr<const kernels::FitState> fit_;
  std::shared_ptr<const Fence> begun_;
  std::shared_ptr<const Fence> solved_;
};

}  // namespace rldecon
