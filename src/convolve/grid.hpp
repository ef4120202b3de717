#pragma once

#include <array>

#include "rldecon/options.hpp"

// The sizes that the convolvers transform at.
namespace rldecon {

/// True if it has no prime factor above 7.
bool is_smooth(Index length);
bool is_smooth(Shape shape);
/// The length to transform at when any of `least` or more will do.
Index fast_length(Index least);

/// Lengthens the sides of `least` that are free to grow: to the fused engine's lengths if that may
/// run and can then take the grid, and otherwise only as far as suits any transform.
Shape full_grid(Shape least, const std::array<bool, 3>& is_free, const Options& options);

}  // namespace rldecon
