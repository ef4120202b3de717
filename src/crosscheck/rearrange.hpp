#pragma once

#include <array>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// NumPy's roll, along y and x.
Stack rolled(StackView stack, Point shift);
/// NumPy's transpose: axis i of the result is axis order[i] of `stack`.
Stack transposed(StackView stack, std::array<int, 3> order);
/// Reverses each plane in both axes.
Stack planes_reversed(StackView stack);
/// Reverses the order of the planes.
Stack depths_reversed(StackView stack);
/// Divides each plane by its sum, unless that is 0.
Stack planes_normalized(StackView stack);

/// Uses phase correlation to find the few likeliest non-zero shifts in y and x that roll `original`
/// onto `moved`, best first. If `start` is given, both are divided by it first, which leaves only
/// the factors that the steps applied.
std::vector<Point> likely_shifts(StackView moved, StackView original,
                                 const StackView* start = nullptr);

}  // namespace rldecon::crosscheck
