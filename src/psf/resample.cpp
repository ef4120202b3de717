#include "src/psf/resample.hpp"

#include <algorithm>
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

Stack resampled(StackView source, const Grid& grid) {
  Stack result = resampled_along(source, grid, 0);
  for (const int axis : {1, 2}) result = resampled_along(result, grid, axis);
  return result;
}

}  // namespace rldecon::psf
