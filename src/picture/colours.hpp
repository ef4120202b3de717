#pragma once

#include "src/picture/canvas.hpp"

// Colour scales. Each takes a level from 0 to 1, and clamps any other; NaN counts as 1.
namespace rldecon::picture {

Colour grey(float level);
/// Black through red and yellow to white.
Colour heat(float level);
/// Blue through green to red, all bright, so that brightness is left to show intensity.
Colour depth_hue(float level);
/// `colour` times `level`.
Colour dimmed(Colour colour, float level);

/// The first plane of `image`, with `white` at the top of `scale`.
Canvas paint(StackView image, float white, Colour (*scale)(float) = grey);

}  // namespace rldecon::picture
