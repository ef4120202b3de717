#include "src/crosscheck/altered_step.hpp"

#include <algorithm>
#include <functional>

#include "src/crosscheck/rearrange.hpp"
#include "src/verify/positions.hpp"

namespace rldecon::crosscheck {
namespace {

Options in_tf_convention(Options options) {
  options.psf = {.convention = Convention::tf};
  return options;
}

// A factor common to all planes cancels in an unguarded step, so only normalising each plane
// separately changes the result.
bool normalizes_planes(const PsfOptions& options) {
  return options.normalize == Normalize::plane ||
         (options.normalize == Normalize::automatic && options.convention == Convention::centered);
}

}  // namespace

Alteration alteration_for(Convention convention, Shape shape, bool unflipped) {
  const Point middle{0, shape.height / 2, shape.width / 2};
  if (convention == Convention::tf) return {{}, {}, unflipped};
  if (convention == Convention::flfm) return {{}, middle, unflipped};
  // Reversing an array leaves its origin one pixel short of where the adjoint has it.
  const Point backward = unflipped ? verify::negated(middle) : verify::moved(middle, {0, 1, 1});
  return {verify::negated(middle), backward, unflipped};
}

AlteredStep::AlteredStep(const Inputs& inputs, const Options& options)
    : inputs_(inputs),
      psf_(normalizes_planes(options.psf) ? planes_normalized(inputs.psf)
                                          : Stack(inputs.psf.view())),
      options_(in_tf_convention(options)),
      plan_(psf_, inputs.image.shape(), options_) {}

Stack AlteredStep::run(const Alteration& alteration, int steps) {
  if (alteration.unflipped && !reversed_plan_) {
    reversed_plan_.emplace(planes_reversed(psf_), inputs_.image.shape(), options_);
  }
  Plan& back = alteration.unflipped ? *reversed_plan_ : plan_;
  Stack estimate(inputs_.data.view());
  const std::span<float> voxels = estimate.mutable_view().samples();
  for (int step = 0; step < steps; ++step) {
    Stack ratio = rolled(plan_.project(estimate), alteration.forward);
    const std::span<float> pixels = ratio.mutable_view().samples();
    std::ranges::transform(inputs_.image.view().samples(), pixels, pixels.begin(), std::divides{});
    const Stack factor = back.back_project(rolled(ratio, alteration.backward));
    std::ranges::transform(voxels, factor.view().samples(), voxels.begin(), std::multiplies{});
  }
  return estimate;
}

}  // namespace rldecon::crosscheck
