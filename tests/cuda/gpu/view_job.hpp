#pragma once

#include <vector>

#include "rldecon/plan.hpp"

namespace rldecon::gpu_checks {

/// A small light field, whose lenslets stand in a lattice and have spots that move with depth.
struct ViewJob {
  static constexpr Shape kFrame{1, 54, 60};

  /// The PSF has the frame's size. The options ask for views on cuda:0, within a disc.
  ViewJob(Index depths, Index lenslets_down, Index lenslets_across, double radius, int frames);

  [[nodiscard]] Plan plan() const { return {psf.view(), kFrame, options}; }
  /// The worst relative error of any volume or divergence, against the CPU's full grid. The frames
  /// go through a plan in batches, with a bad one second.
  [[nodiscard]] double error() const;

  Stack psf;
  std::vector<Stack> images;
  Options options;
  RunOptions run{.iterations = 3};
};

}  // namespace rldecon::gpu_checks
