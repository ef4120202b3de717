#pragma once

#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::crosscheck {

/// The likeliest few non-zero shifts in y and x by which `original` must be rolled to look like
/// `moved`, best first, by phase correlation. If `start` is given, both are divided by it first,
/// which leaves what the steps did to it.
std::vector<Point> likely_shifts(StackView moved, StackView original,
                                 const StackView* start = nullptr);

}  // namespace rldecon::crosscheck
