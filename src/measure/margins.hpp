#pragma once

#include "rldecon/stack.hpp"

namespace rldecon::measure {

/// Deskewing, registration and stitching fill what the camera never saw with zeros. True if a plane
/// has such a region, and all else lies far above it.
bool has_empty_margins(StackView plane);

/// Whether a whole plane of zeros beside this one cannot be what the camera saw.
bool lies_far_above_zero(StackView plane);

/// Masks the zeros, and the pixels beside them, which interpolation has mixed with them.
void mask_zeros(MutableStackView plane);

}  // namespace rldecon::measure
