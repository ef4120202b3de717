#pragma once

#include <optional>
#include <string>

#include "rldecon/names.hpp"
#include "src/crosscheck/side.hpp"

namespace rldecon::crosscheck {

enum class Cause {
  unknown,
  non_finite,
  rounding,
  constant_factor,
  convention,
  normalization,
  unflipped_psf,
  shift,
  swapped_axes,
  step_count,
};

constexpr ChoiceNames<Cause, 10> names_of(Cause /*tag*/) {
  return {{{"unknown", Cause::unknown},
           {"non-finite", Cause::non_finite},
           {"rounding", Cause::rounding},
           {"constant-factor", Cause::constant_factor},
           {"convention", Cause::convention},
           {"normalization", Cause::normalization},
           {"unflipped-psf", Cause::unflipped_psf},
           {"shift", Cause::shift},
           {"swapped-axes", Cause::swapped_axes},
           {"step-count", Cause::step_count}}};
}

struct Diagnosis {
  Cause cause = Cause::unknown;
  /// A clause that explains the cause to the user.
  std::string explanation;
  /// This is set only for Cause::shift.
  std::optional<Point> shift;
  /// The factor by which the result is scaled, in addition to any other cause. It is unset if the
  /// factor is 1.
  std::optional<double> factor;
  /// The relative L2 distance that remains when the native step is given the same fault. It is
  /// unset if no fault was reproduced.
  std::optional<double> residual;
};

/// Tries one known fault after another on the native engine, and names the first that reproduces
/// `suspect`, which took `steps` steps. No cause is named on resemblance alone.
Diagnosis diagnose(const Side& suspect, const Inputs& inputs, const Options& options, int steps);

/// The relative L2 error that a correct float32 program stays under after `steps` steps.
double default_tolerance(int steps);

}  // namespace rldecon::crosscheck
