#pragma once

#include "src/base/team.hpp"

namespace rldecon {

/// Zeroes the pixels of one plane that are furthest from any spot, as far in as takes at most
/// `share` of its light. The result does not depend on the team's size.
void trim_psf_plane(MutableStackView plane, float share, const Team& team);

}  // namespace rldecon
