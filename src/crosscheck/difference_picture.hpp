#pragma once

#include "src/crosscheck/verdict.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::crosscheck {

/// Draws the float64 volume, and beside it each other side's distance from it, with all distances
/// on one scale. Each panel is a maximum projection along z, above one along y. NaN and Inf are
/// white.
picture::Canvas difference_picture(const Verdict& verdict);

}  // namespace rldecon::crosscheck
