#pragma once

#include "src/crosscheck/verdict.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::app {

void print_verdict(const crosscheck::Verdict& verdict, const crosscheck::Terms& terms);
void print_verdict_json(const crosscheck::Verdict& verdict, const crosscheck::Terms& terms);

/// Draws the float64 volume, and beside it each other side's distance from it, with all distances
/// on one scale. Each panel is a maximum projection along z, above one along y. NaN and Inf are
/// white.
picture::Canvas difference_picture(const crosscheck::Verdict& verdict);

}  // namespace rldecon::app
