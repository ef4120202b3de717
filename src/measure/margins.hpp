#pragma once

#include "rldecon/stack.hpp"

namespace rldecon::measure {

/// Deskewing, registration and stitching fill what the camera never saw with zeros. True if a plane
/// has such a region, and all else lies far above it.
bool has_empty_margins(StackView plane);

/// Masks the zeros, and the pixels beside them, which interpolation has mixed with them.
void mask_zeros(MutableStackView plane);

}  // namespace rldecon::measure
