#pragma once

#include <memory>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/solver/solver.hpp"

namespace rldecon {

/// A run whose last work may be only queued, so that the next frame can be queued behind it. Any
/// thread may ask how it ended, which waits for it.
class QueuedRun {
 public:
  /// Queues the iterations of solvers that have started, as a batch. Each may stop early by itself.
  /// Throws Cancelled.
  static std::vector<QueuedRun> queue(const SolverSetup& setup, std::span<Solver* const> batch,
                                      const RunOptions& run);

  /// Throws InputError if the volume is not finite.
  [[nodiscard]] RunResult result() const;
  [[nodiscard]] bool is_finite() const;
  /// Whether the volume is 0 everywhere.
  [[nodiscard]] bool is_dark() const;
  /// This frame's share of the device's time on its batch.
  [[nodiscard]] double seconds() const;

 private:
  QueuedRun(const SolverSetup& setup, const Solver& solver);

  /// It is complete except for the last divergences, which may still be on the device.
  RunResult result_;
  Convention convention_;
  bool tracked_;
  std::shared_ptr<const kernels::FitState> fit_;
  /// Where the device began on the batch, and where it ended.
  std::shared_ptr<const Fence> begun_;
  std::shared_ptr<const Fence> solved_;
  Index batch_size_ = 1;
};

}  // namespace rldecon
