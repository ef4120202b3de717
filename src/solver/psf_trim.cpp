#include "src/solver/psf_trim.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace rldecon {
namespace {

/// Borgefors' 3-4 chamfer distance to the nearest zero of `distances`, in thirds of a cell.
void spread_distances(BasicStackView<int> distances) {
  const Index height = distances.shape.height;
  const Index width = distances.shape.width;
  for (const Index step : {1, -1}) {
    for (Index y = step > 0 ? 0 : height - 1, row = 0; row < height; y += step, ++row) {
      int* own = &distances(0, y, 0);
      const int* before = row > 0 ? own - step * width : own;
      for (Index x = 0; x < width; ++x) own[x] = std::min(own[x], before[x] + 3);
      for (Index x = 1; x < width; ++x) own[x] = std::min(own[x], before[x - 1] + 4);
      for (Index x = 1; x < width; ++x) own[x - 1] = std::min(own[x - 1], before[x] + 4);
      for (Index x = step > 0 ? 1 : width - 2, left = width - 1; left > 0; x += step, --left) {
        own[x] = std::min(own[x], own[x - step] + 3);
      }
    }
  }
}

}  // namespace

void trim_psf_plane(MutableStackView plane, float share, const Team& team) {
  // Of the brightest cell. The dimmest lenslet's spot passes this, and an Airy ring does not.
  constexpr double kSpotShare = 0.05;
  // Square cells are quicker than pixels, and keep a single bright pixel from passing for a spot.
  const Index height = plane.shape.height;
  const Index width = plane.shape.width;
  const Index cell = std::clamp<Index>(std::min(height, width) / 64, 1, 4);
  const Shape cells{1, divide_rounding_up(height, cell), divide_rounding_up(width, cell)};
  const auto for_each_cell_row = [&](const auto& visit) {
    team.for_each_range(cells.height, cell * width, [&](Index first, Index end) {
      for (Index y = first * cell; y < std::min(end * cell, height); ++y) {
        for (Index x = 0, i = y / cell * cells.width; x < width; x += cell, ++i) {
          visit(i, std::span(&plane(0, y, x), std::min(cell, width - x)));
        }
      }
    });
  };

  std::vector<double> light(cells.size());
  for_each_cell_row([&](Index i, std::span<const float> pixels) {
    for (const float pixel : pixels) light[i] += std::max(pixel, 0.0F);
  });
  const double spot = kSpotShare * std::ranges::max(light);
  const auto far = static_cast<int>(3 * (cells.height + cells.width));
  std::vector<int> distances(cells.size());
  std::ranges::transform(light, distances.begin(),
                         [&](double own) { return own >= spot ? 0 : far; });
  spread_distances({distances.data(), cells});

  std::vector<double> light_at(far + 1);
  for (Index i = 0; i < cells.size(); ++i) light_at[distances[i]] += light[i];
  double allowed = share * std::reduce(light_at.begin(), light_at.end());
  int kept = far;
  while (kept > 0 && (allowed -= light_at[kept]) >= 0) --kept;
  for_each_cell_row([&](Index i, std::span<float> pixels) {
    if (distances[i] > kept) std::ranges::fill(pixels, 0.0F);
  });
}

}  // namespace rldecon
