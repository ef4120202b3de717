#pragma once

#include "rldecon/options.hpp"
#include "src/base/team.hpp"

namespace rldecon {

/// Subtracts `offset`, and zeroes every pixel whose neighbourhood does not stand out of `noise`.
/// Clipping at 0 would not do: half the noise of a million dark pixels outweighs the spots.
/// The result does not depend on the team's size.
void remove_offset_and_noise(MutableStackView kernel, float offset, double noise, const Team& team);

/// The same with the offset that `options` give or ask to have found, if there is one.
void remove_psf_background(MutableStackView kernel, const PsfOptions& options, const Team& team);

/// Zeroes the pixels of one plane that are furthest from any spot, as far in as takes at most
/// `share` of its light. The result does not depend on the team's size.
void trim_psf_plane(MutableStackView plane, float share, const Team& team);

}  // namespace rldecon
