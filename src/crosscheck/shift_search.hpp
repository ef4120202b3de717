#pragma once

#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// Uses phase correlation to find the few likeliest non-zero shifts in y and x that roll `original`
/// onto `moved`, best first. If `start` is given, both are divided by it first, which leaves only
/// the factors that the steps applied.
std::vector<Point> likely_shifts(StackView moved, StackView original,
                                 const StackView* start = nullptr);

}  // namespace rldecon::crosscheck
