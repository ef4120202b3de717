#pragma once

#include "rldecon/plan.hpp"
#include "src/solver/reductions.hpp"
#include "src/solver/run_loop.hpp"

namespace rldecon {

/// What a pipeline needs of a plan to keep its device busy. It is not part of the public interface.
struct PlanInternals {
  /// outline_plan for options that have been checked, and kernels that are zero outside `part`.
  static PlanOutline outline(Shape psf, const Box& part, Shape frame, const Options& options);
  static ComputeDevice& device(Plan& plan);
  /// Does what Plan::run does, without the wait at its end. The frame is free for reuse on return.
  static QueuedRun queue_run(Plan& plan, StackView frame, const RunOptions& options);
  /// A x + b, between the steps of Plan::iterate.
  static void read_model(Plan& plan, MutableStackView frame);
  /// A box of the last run's volume, until the next run. It may reach past the volume's sides.
  static DeviceVolume result(Plan& plan, const Box& box);
};

}  // namespace rldecon
