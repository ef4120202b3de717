#pragma once

#include "src/picture/canvas.hpp"

namespace rldecon::picture {

/// Whether `pixel`, inside a character's cell, is inked. Characters that the font lacks are blank.
bool glyph_covers(char letter, Pixel pixel);

}  // namespace rldecon::picture
