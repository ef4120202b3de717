#pragma once

#include <cstdint>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

// Inputs on which a wrong step shows. With flat random ones every convolution is close to a
// constant, and an unflipped PSF changes the result by a fraction of a percent. `volume` is
// [K, H, W] for all three.
namespace rldecon::crosscheck {

/// A few spots a plane, off centre, so that it is nothing like its mirror image. For the
/// conventions that do not normalise, its planes have different sums, so that a step that does is
/// found out.
Stack generated_psf(Shape volume, std::uint64_t seed, Convention convention);

/// Beads on a background that keeps an unguarded division well conditioned.
Stack generated_image(Shape volume, std::uint64_t seed);

/// Other beads, on a rough positive floor.
Stack generated_estimate(Shape volume, std::uint64_t seed);

}  // namespace rldecon::crosscheck
