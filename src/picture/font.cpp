#include <array>
#include <cctype>

#include "src/picture/canvas.hpp"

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

void Canvas::text(Pixel corner, std::string_view words, Colour colour) {
  for (const unsigned char letter : words) {
    for (const GlyphStrip& strip : kFont) {
      const std::size_t cell = strip.letters.find(static_cast<char>(std::toupper(letter)));
      if (cell == std::string_view::npos) continue;
      for (Index y = 0; y < kLetterHeight; ++y) {
        for (Index x = 0; x < kLetterWidth; ++x) {
          if (strip.rows[y][cell * kLetterWidth + x] == '#')
            set({corner.x + x, corner.y + y}, colour);
        }
      }
    }
    corner.x += kLetterWidth;
  }
}

}  // namespace rldecon::picture
