#include "src/job/tiling.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "src/base/box.hpp"

namespace rldecon::job {
namespace {

struct Interval {
  Index begin = 0;
  Index end = 0;
  [[nodiscard]] Index length() const { return end - begin; }
};

/// One axis, cut into `count` regions of length `side`.
struct AxisCut {
  Interval wanted;
  /// What is wanted, and the margin around it.
  Interval reach;
  Index count = 1;
  Index side = 0;

  [[nodiscard]] Index start(Index tile) const {
    return reach.begin + (count == 1 ? 0 : tile * (reach.length() - side) / (count - 1));
  }
  /// Where this tile's core begins: in the middle of its overlap with the one before.
  [[nodiscard]] Index border(Index tile) const {
    if (tile == 0) return wanted.begin;
    if (tile == count) return wanted.end;
    return std::clamp((start(tile - 1) + side + start(tile)) / 2, wanted.begin, wanted.end);
  }
  [[nodiscard]] Index core_length(Index tile) const { return border(tile + 1) - border(tile); }
};

/// From one region to many short ones.
std::vector<AxisCut> ways_to_cut(Index length, Interval wanted, Index margin) {
  const Interval reach{std::max<Index>(0, wanted.begin - margin),
                       std::min(length, wanted.end + margin)};
  // Below this a region is nearly all margin: the work grows fast and the memory hardly falls.
  const Index shortest_core = std::max<Index>(margin / 2, 4);
  std::vector<AxisCut> cuts{{wanted, reach, 1, reach.length()}};
  for (Index count = 2;; count += 1 + count / 16) {
    const Index side = (reach.length() + (2 * margin + 1) * (count - 1)) / count;
    if (side < 2 * margin + shortest_core) return cuts;
    if (side < cuts.back().side) cuts.push_back({wanted, reach, count, side});
  }
}

std::vector<Tile> tiles_of(const AxisCut& z, const AxisCut& y, const AxisCut& x) {
  std::vector<Tile> tiles;
  for_each_point({{}, {z.count, y.count, x.count}}, [&](Point at) {
    const auto [k, j, i] = at;
    const Box core{{z.border(k), y.border(j), x.border(i)},
                   {z.core_length(k), y.core_length(j), x.core_length(i)}};
    if (core.shape.size() == 0) return;
    tiles.push_back({{{z.start(k), y.start(j), x.start(i)}, {z.side, y.side, x.side}}, core});
  });
  return tiles;
}

}  // namespace

Tiling plan_tiles(Shape stack, const Box& wanted, Point margin,
                  const std::function<bool(Shape)>& fits) {
  const auto& [corner, shape] = wanted;
  const auto z_cuts = ways_to_cut(stack.depth, {corner.z, corner.z + shape.depth}, margin.z);
  const auto y_cuts = ways_to_cut(stack.height, {corner.y, corner.y + shape.height}, margin.y);
  const auto x_cuts = ways_to_cut(stack.width, {corner.x, corner.x + shape.width}, margin.x);

  // The transform pads each region by about a margin.
  const auto computed = [](const AxisCut& cut, Index padding) {
    return static_cast<double>(cut.count * (cut.side + padding));
  };
  std::array<AxisCut, 3> best{z_cuts.back(), y_cuts.back(), x_cuts.back()};
  double least_work = std::numeric_limits<double>::infinity();
  for (const AxisCut& z : z_cuts) {
    for (const AxisCut& y : y_cuts) {
      const auto x = std::ranges::partition_point(x_cuts, [&](const AxisCut& cut) {
        return !fits({z.side, y.side, cut.side});
      });
      if (x == x_cuts.end()) continue;
      const double work = computed(z, margin.z) * computed(y, margin.y) * computed(*x, margin.x);
      if (work >= least_work) continue;
      least_work = work;
      best = {z, y, *x};
    }
  }
  const auto& [z, y, x] = best;
  const Shape region{z.side, y.side, x.side};
  return {region, fits(region) ? tiles_of(z, y, x) : std::vector<Tile>{}};
}

Tiling plan_wrapped_tiles(const Box& wanted, Point margin, const std::function<bool(Shape)>& fits) {
  const auto& [corner, shape] = wanted;
  const Shape reach{shape.depth + 2 * margin.z, shape.height + 2 * margin.y,
                    shape.width + 2 * margin.x};
  Tiling tiling = plan_tiles(reach, {margin, shape}, margin, fits);
  for (Tile& tile : tiling.tiles) {
    tile.region.corner = tile.region.corner + corner - margin;
    tile.core.corner = tile.core.corner + corner - margin;
  }
  return tiling;
}

}  // namespace rldecon::job
