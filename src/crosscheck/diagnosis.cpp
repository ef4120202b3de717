#include "src/crosscheck/diagnosis.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/plan.hpp"
#include "src/crosscheck/altered_step.hpp"
#include "src/crosscheck/rearrange.hpp"
#include "src/crosscheck/shift_search.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/positions.hpp"

namespace rldecon::crosscheck {
namespace {

constexpr std::array<int, 3> kRowsForColumns{0, 2, 1};

std::string describe_shift(Point shift) {
  return "(" + std::to_string(shift.y) + ", " + std::to_string(shift.x) + ") pixels in (y, x)";
}

/// Compares guesses with one result. Each try_ function returns true once a guess has matched.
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
    if (try_scale(honest) || try_output_axes(honest) || try_conventions() ||
        try_altered_steps(honest) || try_input_axes() || try_normalizing() || try_step_counts()) {
      return found_;
    }
    return {.explanation = "none of the faults that rldecon knows reproduces it"};
  }

 private:
  [[nodiscard]] Stack native(StackView image, StackView psf, const Options& options,
                             int steps) const {
    Plan plan(psf, image.shape, options);
    plan.start(image, planes_of(inputs_.data));
    plan.iterate(steps);
    return plan.volume();
  }

  /// Whether the result of make(), times the factor that fits best, equals the suspect in every
  /// sample.
  template <class Make>
  bool matches(Diagnosis guess, Make make) {
    Stack candidate;
    try {
      candidate = make();
    } catch (const InputError&) {
      return false;  // these inputs do not allow that fault
    }
    const StackView samples{candidate.view().data, suspect_.shape};
    const double factor =
        verify::inner_product(samples, suspect_) / verify::inner_product(samples, samples);
    for (float& value : candidate.mutable_view().samples()) value *= static_cast<float>(factor);
    guess.residual = verify::relative_l2(suspect_, samples);
    if (factor == 0 || *guess.residual > default_tolerance(steps_)) return false;
    if (std::abs(factor - 1) > default_tolerance(steps_) / 2) guess.factor = factor;
    found_ = std::move(guess);
    return true;
  }

  bool try_scale(const Stack& honest) {
    if (!matches({Cause::constant_factor, "it is right but for its scale"},
                 [&] { return Stack(honest.view()); })) {
      return false;
    }
    if (!found_.factor) {
      found_.cause = Cause::rounding;
      found_.explanation =
          "the step itself is right, so the difference is float32 rounding, or what repeated steps "
          "make of it";
    }
    return true;
  }

  bool try_output_axes(const Stack& honest) {
    std::array order{0, 1, 2};
    while (std::ranges::next_permutation(order).found) {
      const std::string letters{"ZYX"[order[0]], "ZYX"[order[1]], "ZYX"[order[2]]};
      if (matches({Cause::swapped_axes, "its samples are in the order " + letters + ", not ZYX"},
                  [&] { return transposed(honest, order); })) {
        return true;
      }
    }
    return matches({Cause::swapped_axes, "its depths are in reverse order"},
                   [&] { return depths_reversed(honest); });
  }

  static Diagnosis another_convention(Convention convention) {
    const std::string name = to_string(convention);
    return {Cause::convention, "it follows the " + name + " convention; use --convention " + name};
  }

  bool try_conventions() {
    return std::ranges::any_of(names_of(Convention{}), [&](const auto& named) {
      Options options = options_;
      options.psf.convention = named.second;
      return named.second != options_.psf.convention &&
             matches(another_convention(named.second),
                     [&] { return native(inputs_.image, inputs_.psf, options, steps_); });
    });
  }

  bool try_altered_steps(const Stack& honest) {
    const Shape shape = suspect_.shape;
    AlteredStep step(inputs_, options_);
    const auto altered = [&](Diagnosis guess, Alteration alteration) {
      return matches(std::move(guess), [&] { return step.run(alteration, steps_); });
    };
    const Convention convention = options_.psf.convention;
    if (altered({Cause::unflipped_psf, "it back-projects with the PSF as it is, not reversed"},
                alteration_for(convention, shape, /*unflipped=*/true))) {
      return true;
    }
    if (convention != Convention::centered &&
        altered(another_convention(Convention::centered),
                alteration_for(Convention::centered, shape))) {
      found_.explanation += ", with a PSF whose planes each sum to 1";
      return true;
    }

    const Alteration usual = alteration_for(convention, shape);
    const auto shifted = [&](const std::string& what, Point shift, Point forward, Point backward) {
      return altered(
          {Cause::shift, "its " + what + " is shifted by " + describe_shift(shift), shift},
          {verify::moved(usual.forward, forward), verify::moved(usual.backward, backward)});
    };
    const StackView start = inputs_.data;
    for (const Point shift : likely_shifts(suspect_, honest, &start)) {
      const Point opposite = verify::negated(shift);
      if (shifted("PSF", opposite, opposite, shift) ||
          shifted("back-projection", shift, {}, shift) || shifted("projection", shift, shift, {})) {
        return true;
      }
    }
    return try_output_shifts(honest);
  }

  bool try_output_shifts(const Stack& honest) {
    return std::ranges::any_of(likely_shifts(suspect_, honest), [&](Point shift) {
      return matches({Cause::shift, "its result is shifted by " + describe_shift(shift), shift},
                     [&] { return rolled(honest, shift); });
    });
  }

  bool try_input_axes() {
    const StackView image = inputs_.image;
    const StackView psf = inputs_.psf;
    const auto with_psf = [&](Diagnosis guess, const Stack& other) {
      return matches(std::move(guess), [&] { return native(image, other, options_, steps_); });
    };
    if (with_psf({Cause::unflipped_psf, "it reverses the PSF going forward, not coming back"},
                 planes_reversed(psf)) ||
        with_psf({Cause::swapped_axes, "it takes the PSF's depths in reverse order"},
                 depths_reversed(psf))) {
      return true;
    }
    return image.shape.height == image.shape.width &&
           (with_psf({Cause::swapped_axes, "it swaps the PSF's rows and columns"},
                     transposed(psf, kRowsForColumns)) ||
            matches({Cause::swapped_axes, "it swaps the image's rows and columns"}, [&] {
              return native(transposed(image, kRowsForColumns), psf, options_, steps_);
            }));
  }

  bool try_normalizing() {
    Options as_given = options_;
    as_given.psf.normalize = Normalize::none;
    return matches({Cause::normalization, "it scales each PSF plane to sum 1 first"},
                   [&] {
                     return native(inputs_.image, planes_normalized(inputs_.psf), as_given, steps_);
                   }) ||
           matches({Cause::normalization, "it takes the PSF as it is; use --normalize none"},
                   [&] { return native(inputs_.image, inputs_.psf, as_given, steps_); });
  }

  bool try_step_counts() {
    return std::ranges::any_of(std::array{steps_ - 1, steps_ + 1}, [&](int steps) {
      return matches({Cause::step_count, "it is the estimate after " + std::to_string(steps) +
                                             " steps, not " + std::to_string(steps_)},
                     [&] { return native(inputs_.image, inputs_.psf, options_, steps); });
    });
  }

  /// The suspect's samples, viewed in the shape of the estimate whatever shape they came in.
  StackView suspect_;
  const Inputs& inputs_;
  Options options_;
  int steps_;
  Diagnosis found_;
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
