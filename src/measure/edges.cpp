#include "src/measure/edges.hpp"

#include <array>
#include <cmath>

namespace rldecon::measure {
namespace {

/// The squared steps across the seam that wrapping makes on one axis, and on either side of it.
struct Seam {
  /// Takes the two samples at each end of a line.
  void add(double second, double first, double last, double before_last) {
    if (std::isnan(second + first + last + before_last)) return;
    across += (first - last) * (first - last);
    beside[0] += (second - first) * (second - first);
    beside[1] += (before_last - last) * (before_last - last);
  }
  /// Noise alone moves the ratio by a tenth on a side of 256 pixels.
  [[nodiscard]] bool shows() const { return across > 1.5 * std::max(beside[0], beside[1]); }

  double across = 0;
  std::array<double, 2> beside{};
};

}  // namespace

bool loses_light(const PlaneSource& image) {
  constexpr Index kShortestSide = 4;
  const Shape& shape = image.shape;
  std::array<Seam, 3> seams;
  std::vector<Stack> faces;
  visit_planes(image, shape.depth, [&](Index z, StackView plane) {
    const Index bottom = shape.height - 1;
    const Index right = shape.width - 1;
    if (shape.depth >= kShortestSide && (z < 2 || z >= shape.depth - 2)) faces.emplace_back(plane);
    for (Index x = 0; x <= right && shape.height >= kShortestSide; ++x) {
      seams[1].add(plane(0, 1, x), plane(0, 0, x), plane(0, bottom, x), plane(0, bottom - 1, x));
    }
    for (Index y = 0; y <= bottom && shape.width >= kShortestSide; ++y) {
      seams[2].add(plane(0, y, 1), plane(0, y, 0), plane(0, y, right), plane(0, y, right - 1));
    }
  });
  for (Index i = 0; i < shape.plane_size() && !faces.empty(); ++i) {
    const auto at = [&](std::size_t face) { return faces[face].view().data[i]; };
    seams[0].add(at(1), at(0), at(3), at(2));
  }
  return std::ranges::any_of(seams, &Seam::shows);
}

}  // namespace rldecon::measure
