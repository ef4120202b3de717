#include "src/picture/font.hpp"

#include <array>
#include <cctype>

namespace rldecon::picture {
namespace {

/// Some characters, drawn side by side in cells of kLetterWidth.
struct GlyphStrip {
  std::string_view letters;
  std::array<std::string_view, kLetterHeight> rows;
};

// clang-format off
constexpr std::array<GlyphStrip, 4> kFont{{
    {"0123456789AB",
     {" ###    #    ###  ####     #  #####  ###  #####  ###   ###   ###  ####  ",
      "#   #  ##   #   #     #   ##  #     #         # #   # #   # #   # #   # ",
      "#  ##   #       #     #  # #  ####  #        #  #   # #   # #   # #   # ",
      "# # #   #     ##   ###  #  #      # ####     #   ###   #### ##### ####  ",
      "##  #   #    #        # #####     # #   #   #   #   #     # #   # #   # ",
      "#   #   #   #         #    #  #   # #   #   #   #   #     # #   # #   # ",
      " ###   ###  ##### ####     #   ###   ###    #    ###   ###  #   # ####  "}},
    {"CDEFGHIJKLMN",
     {" #### ####  ##### #####  #### #   #  ###      # #   # #     #   # #   # ",
      "#     #   # #     #     #     #   #   #       # #  #  #     ## ## ##  # ",
      "#     #   # #     #     #     #   #   #       # # #   #     # # # ##  # ",
      "#     #   # ####  ####  #  ## #####   #       # ##    #     # # # # # # ",
      "#     #   # #     #     #   # #   #   #       # # #   #     #   # #  ## ",
      "#     #   # #     #     #   # #   #   #   #   # #  #  #     #   # #  ## ",
      " #### ####  ##### #      ###  #   #  ###   ###  #   # ##### #   # #   # "}},
    {"OPQRSTUVWXYZ",
     {" ###  ####   ###  ####   #### ##### #   # #   # #   # #   # #   # ##### ",
      "#   # #   # #   # #   # #       #   #   # #   # #   # #   # #   #     # ",
      "#   # #   # #   # #   # #       #   #   # #   # #   #  # #   # #     #  ",
      "#   # ####  #   # ####   ###    #   #   # #   # # # #   #     #     #   ",
      "#   # #     # # # #  #      #   #   #   #  # #  # # #  # #    #    #    ",
      "#   # #     #  #  #   #     #   #   #   #  # #  ## ## #   #   #   #     ",
      " ###  #      ## # #   # ####    #    ###    #   #   # #   #   #   ##### "}},
    {"+-.,:/()%=",
     {"                                  #    #   #    ##  #       ",
      "  #                       #       #   #     #   ##  #       ",
      "  #                       #      #   #       #     #  ##### ",
      "#####  ###                      #    #       #    #         ",
      "  #                 #     #    #     #       #   #    ##### ",
      "  #          ##     #     #   #       #     #   #  ##       ",
      "             ##    #          #        #   #    #  ##       "}},
}};
// clang-format on

}  // namespace

bool glyph_covers(char letter, Pixel pixel) {
  const auto capital = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const GlyphStrip& strip : kFont) {
    const std::size_t cell = strip.letters.find(capital);
    if (cell == std::string_view::npos) continue;
    const std::string_view row = strip.rows[static_cast<std::size_t>(pixel.y)];
    return row[cell * kLetterWidth + static_cast<std::size_t>(pixel.x)] == '#';
  }
  return false;
}

}  // namespace rldecon::picture
