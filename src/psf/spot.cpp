#include "src/psf/spot.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "src/psf/interpolation.hpp"

namespace rldecon::psf {
namespace {

/// Interpolating with six points shifts a spot that is three voxels wide with an error under 1% of
/// its peak. Two points would lose 7% of the peak.
constexpr int kResamplingPoints = 6;

/// The share of a voxel's light that lies before an edge.
double share_before(const Stencil<kResamplingPoints>& edge, Index voxel) {
  if (voxel < edge.first) return 1;
  double share = 0;
  for (Index i = voxel + 1 - edge.first; i < kResamplingPoints; ++i) share += edge.weights[i];
  return share;
}

Stack resampled_along(StackView source, const Grid& grid, int axis) {
  std::array<Index, 3> sides = axes_of(source.shape);
  const Index old_side = sides[axis];
  const Index side = sides[axis] = axes_of(grid.shape)[axis];
  const Index inner = axis == 0 ? sides[1] * sides[2] : axis == 1 ? sides[2] : 1;
  Stack target({sides[0], sides[1], sides[2]});

  struct Tap {
    Index to;
    Index from;
    float weight;
  };
  std::vector<Tap> taps;
  // Edge e lies between the voxels e - 1 and e.
  const auto edge = [&](Index e) {
    return Stencil<kResamplingPoints>(grid.first[axis] +
                                      (static_cast<double>(e) - 0.5) * grid.step[axis] + 0.5);
  };
  for (Index to = 0; to < side; ++to) {
    const auto low = edge(to);
    const auto high = edge(to + 1);
    const Index end = std::min(high.first + kResamplingPoints, old_side);
    for (Index from = std::max<Index>(low.first, 0); from < end; ++from) {
      const double weight = share_before(high, from) - share_before(low, from);
      if (weight != 0) taps.push_back({to, from, static_cast<float>(weight)});
    }
  }
  for (Index outer = 0; outer < target.shape().size() / (side * inner); ++outer) {
    for (const Tap& tap : taps) {
      const float* from = source.data + (outer * old_side + tap.from) * inner;
      float* to = target.mutable_view().data + (outer * side + tap.to) * inner;
      for (Index i = 0; i < inner; ++i) to[i] += tap.weight * from[i];
    }
  }
  return target;
}

}  // namespace

Box box_around(Point centre, const Lengths& reach, Shape shape) {
  const Point most{std::llround(reach[0]), std::llround(reach[1]), std::llround(reach[2])};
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

Stack resampled(StackView source, const Grid& grid) {
  Stack result = resampled_along(source, grid, 0);
  for (const int axis : {1, 2}) result = resampled_along(result, grid, axis);
  return result;
}

}  // namespace rldecon::psf
