#pragma once

#include <cstdint>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

// These inputs make a wrong step easy to see. With flat random inputs every convolution is close to
// a constant, and an unflipped PSF changes the result by a fraction of a percent. `volume` is [K,
// H, W] in all three functions.
namespace rldecon::crosscheck {

/// Each plane has a few off-centre spots, so the PSF is very unlike its mirror image. For the
/// conventions that do not normalise, the planes have different sums, which exposes a step that
/// does normalise.
Stack generated_psf(Shape volume, std::uint64_t seed, Convention convention);

/// Beads on a background that keeps an unguarded division well conditioned.
Stack generated_image(Shape volume, std::uint64_t seed);

/// Different beads from the image's, on a positive background that varies from voxel to voxel.
Stack generated_estimate(Shape volume, std::uint64_t seed);

}  // namespace rldecon::crosscheck
