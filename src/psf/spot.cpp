#include "src/psf/spot.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace rldecon::psf {

Box box_around(Point centre, const Lengths& reach, Shape shape) {
  const Point most = nearest_point(reach);
  const Point corner{std::max<Index>(centre.z - most.z, 0), std::max<Index>(centre.y - most.y, 0),
                     std::max<Index>(centre.x - most.x, 0)};
  return {corner,
          {std::min(centre.z + most.z + 1, shape.depth) - corner.z,
           std::min(centre.y + most.y + 1, shape.height) - corner.y,
           std::min(centre.x + most.x + 1, shape.width) - corner.x}};
}

Lengths half_widths(StackView spot, Point top) {
  const double half = spot(top.z, top.y, top.x) / 2;
  const auto along = [&](Index Point::*axis, Index side) {
    double width = 0;
    for (const Index step : {-1, 1}) {
      Point at = top;
      for (double last = 2 * half; last > half;) {
        at.*axis += step;
        if (at.*axis < 0 || at.*axis >= side) return 0.0;
        const double value = spot(at.z, at.y, at.x);
        width += value > half ? 1 : (last - half) / (last - value);
        last = value;
      }
    }
    return width;
  };
  return {along(&Point::z, spot.shape.depth), along(&Point::y, spot.shape.height),
          along(&Point::x, spot.shape.width)};
}

void set_light(MutableStackView stack, double light) {
  for (float& value : stack.samples()) value = std::max(value, 0.0F);
  const double total = total_light(stack);
  if (total == 0) return;
  const double scale = light / total;
  for (float& value : stack.samples()) value = static_cast<float>(value * scale);
}

Stack trimmed(StackView psf, std::span<const double> light) {
  // Every plane of a widefield PSF has the same total light, so the depth is cut by brightness
  // instead.
  constexpr float kFaintest = 1e-3F;
  constexpr double kHeld = 0.99;
  const Point middle = middle_of(psf.shape);
  const float faintest = kFaintest * std::ranges::max(psf.samples());
  Index deep = 0;
  Index wide = 0;
  const auto ring_of = [&](Point at) {
    return std::max(std::abs(at.y - middle.y), std::abs(at.x - middle.x));
  };
  for_each_point({{}, psf.shape}, [&](Point at) {
    if (psf(at.z, at.y, at.x) <= faintest) return;
    deep = std::max(deep, std::abs(at.z - middle.z));
    wide = std::max(wide, ring_of(at));
  });

  const Box planes = box_around(middle, position_of({deep, middle.y, middle.x}), psf.shape);
  std::vector<double> rings(std::max(middle.y, middle.x) + 1);
  for_each_point(planes, [&](Point at) { rings[ring_of(at)] += psf(at.z, at.y, at.x); });
  std::partial_sum(rings.begin(), rings.end(), rings.begin());
  const double wanted = kHeld * sum_of(light.subspan(planes.corner.z, planes.shape.depth));
  wide = std::max<Index>(wide, std::ranges::lower_bound(rings, wanted) - rings.begin());

  return cropped(psf, box_around(middle, position_of({deep, wide, wide}), psf.shape));
}

}  // namespace rldecon::psf
