#pragma once

#include <array>

#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// NumPy's roll.
Stack rolled(StackView stack, Point shift);
/// NumPy's transpose: axis i of the result is axis order[i] of `stack`.
Stack transposed(StackView stack, std::array<int, 3> order);
/// Reverses each plane in both axes.
Stack planes_reversed(StackView stack);
/// Reverses the order of the planes.
Stack depths_reversed(StackView stack);
/// Divides each plane by its sum, unless that is 0.
Stack planes_normalized(StackView stack);

/// Whether the two shapes have the same three sides, in any order.
bool same_sides(Shape a, Shape b);

}  // namespace rldecon::crosscheck
