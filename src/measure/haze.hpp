#pragma once

#include <span>
#include <vector>

#include "src/measure/lenslets.hpp"

// Stray light that lies over a whole light-field frame, between the views too.
namespace rldecon::measure {

constexpr std::size_t kSurfaceLevels = 9;

/// An image through 3 x 3 positive levels at its corners, the middles of its sides and its centre,
/// row by row. Its logarithm is quadratic along each axis, so it can be any Gaussian.
Stack smooth_surface(std::span<const float> levels, Shape frame);

/// The levels of such a surface under the pixels between the views, or one level if they are even.
/// `frame` is less its offset, its dark pixels have this `deviation`, and the views are of a field
/// about `centre`.
std::vector<float> find_haze(StackView frame, double deviation, const Lenslets& lenslets,
                             Position centre);

}  // namespace rldecon::measure
