#include "src/crosscheck/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "rldecon/plan.hpp"
#include "src/base/box.hpp"
#include "src/crosscheck/rearrange.hpp"
#include "src/solver/geometry.hpp"
#include "src/verify/compare.hpp"

namespace rldecon::crosscheck {
namespace {

/// How far a step rolls its projection and its back-projection, against TensorFlow's, whose PSF has
/// its origin at pixel (0, 0).
struct Rolls {
  Point forward;
  Point backward;
};

/// Those of a convention on frames of `shape`. An `unflipped` step back-projects with the PSF as it
/// is, not reversed. The convention's guards against division by zero are not reproduced.
Rolls rolls_of(Convention convention, Shape shape, bool unflipped = false) {
  const Point middle{0, shape.height / 2, shape.width / 2};
  if (convention == Convention::tf) return {};
  if (convention == Convention::flfm) return {{}, middle};
  // Reversing an array leaves its origin one pixel short of where the adjoint has it.
  return {-middle, unflipped ? -middle : middle + Point{0, 1, 1}};
}

/// Unguarded Richardson-Lucy with a deliberate fault. If it reproduces another program's result,
/// that program has the same fault.
Stack altered_steps(Plan& forward, Plan& back, const Inputs& inputs, Rolls rolls, int steps) {
  Stack estimate(inputs.data.view());
  const std::span<float> voxels = estimate.mutable_view().samples();
  for (int step = 0; step < steps; ++step) {
    Stack ratio = rolled(forward.project(estimate), rolls.forward);
    const std::span<float> pixels = ratio.mutable_view().samples();
    std::ranges::transform(inputs.image.view().samples(), pixels, pixels.begin(), std::divides{});
    const Stack factor = back.back_project(rolled(ratio, rolls.backward));
    std::ranges::transform(voxels, factor.view().samples(), voxels.begin(), std::multiplies{});
  }
  return estimate;
}

Diagnosis shifted(const std::string& what, Point shift) {
  return {Cause::shift,
          "its " + what + " is shifted by (" + std::to_string(shift.y) + ", " +
              std::to_string(shift.x) + ") pixels in (y, x)",
          shift};
}

Diagnosis another_convention(Convention convention, const std::string& proviso = "") {
  const std::string name = to_string(convention);
  return {Cause::convention,
          "it follows the " + name + " convention; use --convention " + name + proviso};
}

/// Compares guesses with one result, until one matches.
class Search {
 public:
  Search(StackView suspect, const Inputs& inputs, Options options, int steps)
      : suspect_{suspect.data, inputs.data.shape()},
        inputs_(inputs),
        options_(std::move(options)),
        steps_(steps) {
    options_.warn = nullptr;
  }

  Diagnosis run() {
    const Stack honest = native(inputs_.image, inputs_.psf, options_, steps_);
    attempt({Cause::constant_factor, "it is right but for its scale"},
            [&] { return Stack(honest.view()); });
    if (found_ && !found_->factor) {
      found_->cause = Cause::rounding;
      found_->explanation =
          "the step itself is right, so the difference is float32 rounding, or what repeated steps "
          "make of it";
    }
    try_output_axes(honest);
    try_conventions();
    try_altered_steps(honest);
    try_altered_inputs();
    for (const int steps : {steps_ - 1, steps_ + 1}) {
      attempt({Cause::step_count, "it is the estimate after " + std::to_string(steps) +
                                      " steps, not " + std::to_string(steps_)},
              [&] { return native(inputs_.image, inputs_.psf, options_, steps); });
    }
    return found_.value_or(
        Diagnosis{.explanation = "none of the faults that rldecon knows reproduces it"});
  }

 private:
  [[nodiscard]] Stack native(StackView image, StackView psf, const Options& options,
                             int steps) const {
    Plan plan(psf, image.shape, options);
    plan.start(image, planes_of(inputs_.data));
    plan.iterate(steps);
    return plan.volume();
  }

  /// Accepts `guess` if the result of make(), times the factor that fits best, equals the suspect
  /// in every sample. Does nothing once a guess has been accepted.
  void attempt(Diagnosis guess, const std::function<Stack()>& make) {
    if (found_) return;
    Stack candidate;
    try {
      candidate = make();
    } catch (const InputError&) {
      return;  // these inputs do not allow that fault
    }
    const StackView samples{candidate.view().data, suspect_.shape};
    const double factor =
        verify::inner_product(samples, suspect_) / verify::inner_product(samples, samples);
    for (float& value : candidate.mutable_view().samples()) value *= static_cast<float>(factor);
    guess.residual = verify::relative_l2(suspect_, samples);
    if (factor == 0 || *guess.residual > default_tolerance(steps_)) return;
    if (std::abs(factor - 1) > default_tolerance(steps_) / 2) guess.factor = factor;
    found_ = std::move(guess);
  }

  void try_output_axes(const Stack& honest) {
    for (std::array order{0, 1, 2}; std::ranges::next_permutation(order).found;) {
      const std::string letters{"ZYX"[order[0]], "ZYX"[order[1]], "ZYX"[order[2]]};
      attempt({Cause::swapped_axes, "its samples are in the order " + letters + ", not ZYX"},
              [&] { return transposed(honest, order); });
    }
    attempt({Cause::swapped_axes, "its depths are in reverse order"},
            [&] { return depths_reversed(honest); });
  }

  void try_conventions() {
    for (const auto& named : names_of(Convention{})) {
      if (named.second == options_.psf.convention) continue;
      Options options = options_;
      options.psf.convention = named.second;
      attempt(another_convention(named.second),
              [&] { return native(inputs_.image, inputs_.psf, options, steps_); });
    }
  }

  void try_altered_steps(const Stack& honest) {
    if (found_) return;
    const Convention convention = options_.psf.convention;
    // A factor common to all planes cancels in an unguarded step, so only normalising each plane
    // separately changes the result.
    const Stack psf = settled_normalize(options_.psf) == Normalize::plane
                          ? planes_normalized(inputs_.psf)
                          : Stack(inputs_.psf.view());
    Options tf = options_;
    tf.psf = {.convention = Convention::tf};
    Plan plan(psf, inputs_.image.shape(), tf);
    attempt({Cause::unflipped_psf, "it back-projects with the PSF as it is, not reversed"}, [&] {
      Plan reversed(planes_reversed(psf), inputs_.image.shape(), tf);
      const Rolls rolls = rolls_of(convention, suspect_.shape, /*unflipped=*/true);
      return altered_steps(plan, reversed, inputs_, rolls, steps_);
    });
    const auto altered = [&](Diagnosis guess, Rolls rolls) {
      attempt(std::move(guess), [&] { return altered_steps(plan, plan, inputs_, rolls, steps_); });
    };
    if (convention != Convention::centered) {
      altered(another_convention(Convention::centered, ", with a PSF whose planes each sum to 1"),
              rolls_of(Convention::centered, suspect_.shape));
    }
    if (found_) return;
    const auto [forward, backward] = rolls_of(convention, suspect_.shape);
    const StackView start = inputs_.data;
    for (const Point shift : likely_shifts(suspect_, honest, &start)) {
      altered(shifted("PSF", -shift), {forward - shift, backward + shift});
      altered(shifted("back-projection", shift), {forward, backward + shift});
      altered(shifted("projection", shift), {forward + shift, backward});
    }
    if (found_) return;
    for (const Point shift : likely_shifts(suspect_, honest)) {
      attempt(shifted("result", shift), [&] { return rolled(honest, shift); });
    }
  }

  void try_altered_inputs() {
    constexpr std::array kRowsForColumns{0, 2, 1};
    const StackView image = inputs_.image;
    const StackView psf = inputs_.psf;
    attempt({Cause::unflipped_psf, "it reverses the PSF going forward, not coming back"},
            [&] { return native(image, planes_reversed(psf), options_, steps_); });
    attempt({Cause::swapped_axes, "it takes the PSF's depths in reverse order"},
            [&] { return native(image, depths_reversed(psf), options_, steps_); });
    if (image.shape.height == image.shape.width) {
      attempt({Cause::swapped_axes, "it swaps the PSF's rows and columns"},
              [&] { return native(image, transposed(psf, kRowsForColumns), options_, steps_); });
      attempt({Cause::swapped_axes, "it swaps the image's rows and columns"},
              [&] { return native(transposed(image, kRowsForColumns), psf, options_, steps_); });
    }
    Options as_given = options_;
    as_given.psf.normalize = Normalize::none;
    attempt({Cause::normalization, "it scales each PSF plane to sum 1 first"},
            [&] { return native(image, planes_normalized(psf), as_given, steps_); });
    attempt({Cause::normalization, "it takes the PSF as it is; use --normalize none"},
            [&] { return native(image, psf, as_given, steps_); });
  }

  /// The suspect's samples, viewed in the shape of the estimate whatever shape they came in.
  StackView suspect_;
  const Inputs& inputs_;
  Options options_;
  int steps_;
  std::optional<Diagnosis> found_;
};

}  // namespace

Diagnosis diagnose(const Side& suspect, const Inputs& inputs, const Options& options, int steps) {
  const StackView earliest = suspect.first_step ? *suspect.first_step : suspect.volume;
  if (!std::isfinite(verify::total(earliest))) {
    return {Cause::non_finite,
            "it holds NaN or Inf, as an unguarded step does where its model is 0"};
  }
  return Search(earliest, inputs, options, suspect.first_step ? 1 : steps).run();
}

// Each step adds about one float32 rounding error, 1e-7, and at worst these add up linearly. The
// tolerance is 20 times that, plus four more steps' worth for the lengths whose FFTs are less
// exact. It is capped at a quarter of 0.2%, because a 0.2% error in scale must always fail.
double default_tolerance(int steps) {
  constexpr double kPerStep = 2e-6;
  constexpr double kHeadStart = 4;
  constexpr double kMost = 5e-4;
  return std::min(kPerStep * (steps + kHeadStart), kMost);
}

}  // namespace rldecon::crosscheck
