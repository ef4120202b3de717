#pragma once

#include "rldecon/plan.hpp"
#include "src/solver/plan_design.hpp"
#include "src/solver/reductions.hpp"
#include "src/solver/run_loop.hpp"

namespace rldecon {

/// A frame of a batch that has been queued.
struct QueuedFrame {
  /// Unset if the frame was refused, for this reason.
  std::optional<QueuedRun> run;
  std::string error;

  /// Throws the error as InputError.
  [[nodiscard]] const QueuedRun& accepted() const;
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
  /// Does what Plan::run_batch does, without the wait at its end. The frames are free for reuse on
  /// return.
  static std::vector<QueuedFrame> queue_runs(Plan& plan, std::span<const AnyStackView> frames,
                                             const RunOptions& options);
  /// The same for one frame. Throws InputError if it is refused.
  static QueuedRun queue_run(Plan& plan, StackView frame, const RunOptions& options);
  /// A x + b, between the steps of Plan::iterate.
  static void read_model(Plan& plan, MutableStackView frame);
  /// A box of a volume of the last batch, until the next. It may reach past the volume's sides.
  static DeviceVolume result(Plan& plan, const Box& box, Index frame = 0);
};

}  // namespace rldecon
