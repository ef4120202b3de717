#pragma once

#include <memory>
#include <vector>

#include "rldecon/error.hpp"
#include "rldecon/plan.hpp"
#include "src/solver/plan_design.hpp"
#include "src/solver/reductions.hpp"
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
  /// It is complete except for the last divergences, which may still be on the device.
  RunResult result_;
  Convention convention_{};
  bool tracked_ = false;
  std::shared_ptr<const kernels::FitState> fit_;
  /// Where the device began on the batch, and where it ended.
  std::shared_ptr<const Fence> begun_;
  std::shared_ptr<const Fence> solved_;
  Index batch_size_ = 1;
};

/// A frame of a batch that has been queued.
struct QueuedFrame {
  /// Unset if the frame was refused, for this reason.
  std::optional<QueuedRun> run;
  std::string error;

  /// Throws the error as InputError.
  [[nodiscard]] const QueuedRun& accepted() const {
    if (!run) throw InputError(error);
    return *run;
  }
};

/// What a pipeline needs of a plan to keep its device busy. It is not part of the public interface.
struct PlanInternals {
  /// outline_plan for options that have been checked, and kernels that have been looked at.
  static PlanOutline outline(const KernelSurvey& kernels, Shape frame, const Options& options);
  /// A plan on views, which does not read the PSF again. Nothing if it would use the full grid.
  static std::optional<Plan> on_views(const KernelSurvey& kernels, Shape frame,
                                      const Options& options);
  /// Reads as much of the PSF as a plan with these options would before it allocates.
  static KernelSurvey survey(const PlaneSource& psf, Shape frame, const Options& options);

  static ComputeDevice& device(Plan& plan);
  /// Nothing unless the background is automatic. Any thread may ask, also while the plan runs.
  /// Throws InputError if the frame is not finite.
  static std::optional<float> estimate_background(const Plan& plan, StackView frame);
  /// Does what Plan::run_batch does, without the wait at its end. The frames are free for reuse on
  /// return. `backgrounds` has such an estimate for each, or is empty.
  static std::vector<QueuedFrame> queue_runs(
      Plan& plan, std::span<const AnyStackView> frames, const RunOptions& options,
      std::span<const std::optional<float>> backgrounds = {});
  /// The same for one frame. Throws InputError if it is refused.
  static QueuedRun queue_run(Plan& plan, StackView frame, const RunOptions& options);
  /// A x + b, between the steps of Plan::iterate.
  static void read_model(Plan& plan, MutableStackView frame);
  /// Whether the mask leaves some voxel under a tenth of its light, so that its step is damped.
  /// With a saturation level, this is of the last frame that was started. Waits.
  static bool mask_damps_voxels(Plan& plan);
  /// A box of a volume of the last batch, until the next. It may reach past a support.
  static DeviceVolume result(Plan& plan, const Box& box, Index frame = 0);
};

}  // namespace rldecon
