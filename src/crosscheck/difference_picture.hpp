#pragma once

#include "src/crosscheck/verdict.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::crosscheck {

/// The float64 volume, and beside it each other side's distance from it, all distances on one
/// scale. Each is a maximum projection along z, above one along y. What is not finite shows white.
picture::Canvas difference_picture(const Verdict& verdict);

}  // namespace rldecon::crosscheck
