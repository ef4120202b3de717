#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::picture {

struct Colour {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;
  bool operator==(const Colour&) const = default;
};

inline constexpr Colour kPaper{24, 24, 28};
inline constexpr Colour kInk{225, 225, 225};
inline constexpr Colour kFaintInk{90, 90, 98};

/// A place on a canvas, from the top left.
struct Pixel {
  Index x = 0;
  Index y = 0;
};

/// The room that a character takes.
inline constexpr Index kLetterWidth = 6;
inline constexpr Index kLetterHeight = 7;

/// An RGB picture. Whatever is drawn outside it is left out.
class Canvas {
 public:
  Canvas(Index width, Index height, Colour colour = kPaper);

  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Index height() const { return height_; }
  [[nodiscard]] Colour at(Pixel pixel) const { return pixels_[offset(pixel)]; }

  void set(Pixel pixel, Colour colour);
  void line(Pixel from, Pixel to, Colour colour);
  void paste(Pixel corner, const Canvas& picture);
  /// Writes in capitals. The font has letters, digits and + - . , : / ( ) % =.
  void text(Pixel corner, std::string_view words, Colour colour = kInk);

  /// Each pixel takes the colour of the nearest one here.
  [[nodiscard]] Canvas resized(Index width, Index height) const;
  /// The bytes of a PNG file.
  /// It says that rldecon drew it, with a `note` of letters and digits.
  [[nodiscard]] std::string png(const std::string& note = "") const;

 private:
  [[nodiscard]] std::size_t offset(Pixel pixel) const {
    return static_cast<std::size_t>(pixel.y * width_ + pixel.x);
  }

  Index width_;
  Index height_;
  std::vector<Colour> pixels_;
};

/// Given the first bytes of a file: the note of Canvas::png, or nothing if that did not write it.
std::optional<std::string> note_in_png(std::string_view start);

}  // namespace rldecon::picture
