#include "src/picture/colours.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace rldecon::picture {
namespace {

/// The colour at `level` along evenly spaced stops.
Colour along_stops(std::span<const Colour> stops, float level) {
  const float clamped = std::isnan(level) ? 1 : std::clamp(level, 0.0F, 1.0F);
  const float place = clamped * static_cast<float>(stops.size() - 1);
  const std::size_t lower = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  const auto blend = [&](std::uint8_t Colour::*channel) {
    return static_cast<std::uint8_t>(std::lround(std::lerp(
        stops[lower].*channel, stops[lower + 1].*channel, place - static_cast<float>(lower))));
  };
  return {blend(&Colour::red), blend(&Colour::green), blend(&Colour::blue)};
}

}  // namespace

Colour dimmed(Colour colour, float level) {
  return along_stops(std::array{Colour{}, colour}, level);
}

Colour grey(float level) { return dimmed({255, 255, 255}, level); }

Colour heat(float level) {
  constexpr std::array<Colour, 4> kStops{
      {{0, 0, 0}, {200, 30, 30}, {255, 200, 0}, {255, 255, 255}}};
  return along_stops(kStops, level);
}

Colour depth_hue(float level) {
  constexpr std::array<Colour, 5> kStops{
      {{90, 110, 255}, {0, 225, 255}, {70, 255, 90}, {255, 225, 0}, {255, 70, 70}}};
  return along_stops(kStops, level);
}

Canvas paint(StackView image, float white, Colour (*scale)(float)) {
  Canvas canvas(image.shape.width, image.shape.height);
  for (Index y = 0; y < image.shape.height; ++y) {
    for (Index x = 0; x < image.shape.width; ++x) {
      const float sample = image(0, y, x);
      canvas.set({x, y}, scale(sample == 0 ? 0 : sample / white));
    }
  }
  return canvas;
}

}  // namespace rldecon::picture
