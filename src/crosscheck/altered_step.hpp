#pragma once

#include <optional>

#include "rldecon/plan.hpp"
#include "src/crosscheck/side.hpp"

namespace rldecon::crosscheck {

/// How a step departs from TensorFlow's, whose PSF has its origin at pixel (0, 0).
struct Alteration {
  /// The projection and the back-projection are rolled by these.
  Point forward;
  Point backward;
  /// Back-projects with the PSF as it is, not reversed.
  bool unflipped = false;
};

/// Returns the alteration that gives a convention's shifts on frames of `shape`. The convention's
/// guards against division by zero are not reproduced.
Alteration alteration_for(Convention convention, Shape shape, bool unflipped = false);

/// Unguarded Richardson-Lucy with a deliberate fault. If it reproduces another program's result,
/// that program has the same fault.
class AlteredStep {
 public:
  /// `inputs` must outlive this object.
  AlteredStep(const Inputs& inputs, const Options& options);
  Stack run(const Alteration& alteration, int steps);

 private:
  const Inputs& inputs_;
  Stack psf_;
  Options options_;
  Plan plan_;
  std::optional<Plan> reversed_plan_;
};

}  // namespace rldecon::crosscheck
