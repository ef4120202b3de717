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
  /// A clause for the user.
  std::string explanation;
  /// For Cause::shift.
  std::optional<Point> shift;
  /// What the result is multiplied by, on top of any other cause. Unset if that is 1.
  std::optional<double> factor;
  /// The relative L2 that is left once the fault is copied. Unset if nothing was.
  std::optional<double> residual;
};

/// Tries one known fault after another on the native engine, and names the first that reproduces
/// `suspect`, which took `steps` steps. No cause is named on resemblance alone.
Diagnosis diagnose(const Side& suspect, const Inputs& inputs, const Options& options, int steps);

/// What honest float32 stays under after `steps` steps, as relative L2.
double default_tolerance(int steps);

}  // namespace rldecon::crosscheck
