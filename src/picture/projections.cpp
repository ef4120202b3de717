#include <algorithm>
#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/picture/colours.hpp"
#include "src/picture/preview.hpp"

namespace rldecon::picture {

Projections::Projections(Shape volume)
    : volume_(volume),
      depth_bin_(divide_rounding_up(volume.depth, kLongestSide)),
      lateral_bin_(divide_rounding_up(std::max(volume.height, volume.width), kLongestSide)),
      top_{divide_rounding_up(volume.height, lateral_bin_),
           divide_rounding_up(volume.width, lateral_bin_)},
      front_{divide_rounding_up(volume.depth, depth_bin_), top_.width},
      side_{top_.height, front_.height} {}

void Projections::add(Point corner, StackView box) {
  for (Index z = 0; z < box.shape.depth; ++z) {
    const Index layer = (corner.z + z) / depth_bin_;
    const auto keep = [depth = static_cast<float>(corner.z + z)](Brightest& pixel, float value) {
      if (value > pixel.value) pixel = {value, depth};
    };
    for (Index y = 0; y < box.shape.height; ++y) {
      const Index row = (corner.y + y) / lateral_bin_;
      Index column = corner.x / lateral_bin_;
      float row_maximum = 0;
      for (Index x = 0; x < box.shape.width; ++column) {
        const Index bin_end = std::min((column + 1) * lateral_bin_ - corner.x, box.shape.width);
        float value = 0;
        for (; x < bin_end; ++x) value = std::max(value, box(z, y, x));
        keep(top_.at(row, column), value);
        keep(front_.at(layer, column), value);
        row_maximum = std::max(row_maximum, value);
      }
      keep(side_.at(row, layer), row_maximum);
    }
  }
}

float Projections::white_level() const {
  std::vector<float> values(top_.pixels.size());
  std::ranges::transform(top_.pixels, values.begin(), &Brightest::value);
  const float maximum = std::ranges::max(values);
  const auto bright = values.end() - 1 - std::ssize(values) / 1000;
  std::ranges::nth_element(values, bright);
  // A few beads may be all that there is, and the noise between them must not come out white.
  constexpr float kLeastShareOfMaximum = 0.05F;
  return std::max(*bright, kLeastShareOfMaximum * maximum);
}

Canvas Projections::coloured(const Projection& projection, float white) const {
  Canvas canvas(projection.width, projection.height, Colour{});
  const auto last_depth = static_cast<float>(volume_.depth - 1);
  for (Index index = 0; index < std::ssize(projection.pixels); ++index) {
    const Brightest& pixel = projection.pixels[static_cast<std::size_t>(index)];
    if (pixel.value == 0) continue;
    const Colour hue = last_depth == 0 ? grey(1) : depth_hue(pixel.depth / last_depth);
    canvas.set({index % projection.width, index / projection.width},
               dimmed(hue, std::sqrt(pixel.value / white)));
  }
  return canvas;
}

Projections::Views Projections::views() const {
  const float white = white_level();
  return {coloured(top_, white), coloured(front_, white), coloured(side_, white)};
}

}  // namespace rldecon::picture
