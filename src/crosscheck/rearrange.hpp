#pragma once

#include <array>

#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// NumPy's roll.
Stack rolled(StackView stack, Point shift);
/// NumPy's transpose: axis i of the result is axis order[i] of `stack`.
Stack transposed(StackView stack, std::array<int, 3> order);
/// Each plane reversed in both axes.
Stack planes_reversed(StackView stack);
/// The planes from last to first.
Stack depths_reversed(StackView stack);
/// Each plane over its sum, unless that is 0.
Stack planes_normalized(StackView stack);

/// Whether the two have the same sides in some order.
bool same_sides(Shape a, Shape b);

}  // namespace rldecon::crosscheck
