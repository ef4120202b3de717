#include "src/psf/bead_background.hpp"

#include <numbers>
#include <numeric>

#include "src/measure/dark_level.hpp"

namespace rldecon::psf {
namespace {

/// Up to `side` x `side` pixels, spread over the part of a bead's plane that is near it.
std::vector<Point> pixels_near(Shape shape, const Spots& spots, Point peak, Index side) {
  // A widefield cone is 12 widths in radius where the averaged window ends.
  constexpr double kWidths = 20;
  const Box box =
      box_around(peak, {0, kWidths * spots.widths[1], kWidths * spots.widths[2]}, shape);
  const Index step = divide_rounding_up(std::max(box.shape.height, box.shape.width), side);
  std::vector<Point> pixels;
  for_each_point(box, [&](Point at) {
    if ((at.y - peak.y) % step == 0 && (at.x - peak.x) % step == 0) pixels.push_back(at);
  });
  return pixels;
}

/// The quarter of those that is furthest from all beads, in that order.
std::vector<Point> furthest_from_beads(Shape shape, const Spots& spots, Point peak) {
  const std::vector<Point> near = pixels_near(shape, spots, peak, 80);
  const auto squared = [](Point a, Point b) {
    return (a.y - b.y) * (a.y - b.y) + (a.x - b.x) * (a.x - b.x);
  };
  Index most = 0;
  for (const Point& at : near) most = std::max(most, squared(at, peak));
  std::vector<Point> beads = spots.peaks;
  std::erase_if(beads, [&](Point other) { return squared(other, peak) > 4 * most; });
  std::vector<std::pair<Index, Point>> pixels;
  for (const Point& at : near) {
    Index least = most;
    for (const Point& bead : beads) least = std::min(least, squared(at, bead));
    pixels.emplace_back(least, at);
  }
  std::ranges::stable_sort(pixels, std::greater(), &std::pair<Index, Point>::first);
  std::vector<Point> furthest(pixels.size() / 4 + 1);
  for (std::size_t i = 0; i < furthest.size(); ++i) furthest[i] = pixels[i].second;
  return furthest;
}

}  // namespace

// Each slope comes from the difference between the levels of two opposite halves. Those levels are
// robust estimates, so other beads do not bias them.
Background background_of(StackView field, std::vector<Point> places, std::vector<Ramp> drift) {
  Background background{.drift = std::move(drift)};
  const auto residual = [&](std::span<const Point> part) {
    std::vector<float> values;
    for (const Point& at : part) {
      values.push_back(static_cast<float>(field(at.z, at.y, at.x) - background.at(at)));
    }
    return measure::psf_offset(values);
  };
  // Each axis is fitted twice, because a slope along one disturbs the first estimate for the other.
  for (const int axis : {1, 2, 1, 2}) {
    const auto coordinate = [axis](Point at) { return position_of(at)[axis]; };
    const auto mean = [&](std::span<const Point> part) {
      return std::transform_reduce(part.begin(), part.end(), 0.0, std::plus(), coordinate) /
             static_cast<double>(part.size());
    };
    const double middle = mean(places);
    const auto split = std::partition(places.begin(), places.end(),
                                      [&](Point at) { return coordinate(at) < middle; });
    const std::span before(places.begin(), split);
    const std::span after(split, places.end());
    if (before.empty()) continue;
    background.own.slope[axis] +=
        (residual(after) - residual(before)) / (mean(after) - mean(before));
  }
  background.own.level = residual(places);
  return background;
}

std::vector<Ramp> drift_around(StackView field, const Spots& spots, Point peak, Index reach) {
  if (field.shape.depth == 1) return {};
  const std::vector<Point> pixels = furthest_from_beads(field.shape, spots, peak);
  std::vector<float> values(pixels.size());
  const auto level_in = [&](Index z, const Ramp& ramp) {
    std::ranges::transform(pixels, values.begin(),
                           [&](Point at) { return field(z, at.y, at.x) - ramp.at(at); });
    return measure::psf_offset(values);
  };
  const Box planes = box_around(peak, {static_cast<double>(reach), 0, 0}, field.shape);
  const double own = level_in(peak.z, {});
  double lowest = 0;
  double highest = 0;
  for_each_point(planes, [&](Point at) {
    const double change = level_in(at.z, {}) - own;
    lowest = std::min(lowest, change);
    highest = std::max(highest, change);
  });

  // In a small field, the bead's cone reaches those pixels. It can only add light, and no more than
  // the bead's own, spread over a disc that wide.
  const double error = spots.noise * std::sqrt(2 / static_cast<double>(pixels.size()));
  const double light =
      2 * (field(peak.z, peak.y, peak.x) - own) * spots.widths[1] * spots.widths[2];
  const Point off = pixels.back() - peak;
  const double disc = std::numbers::pi * static_cast<double>(off.y * off.y + off.x * off.x);
  const bool is_real =
      -lowest > std::max(4 * error, highest / 5) || (highest > 4 * error && highest * disc > light);
  if (!is_real) return {};

  // A cone raises the level near the bead, but being round, it leaves the slopes alone.
  std::vector<Point> spread = pixels_near(field.shape, spots, peak, 30);
  const auto ramp_in = [&](Index z) {
    for (Point& at : spread) at.z = z;
    Ramp ramp = background_of(field, spread).own;
    ramp.level += level_in(z, ramp);
    return ramp;
  };
  const Ramp first = ramp_in(peak.z);
  std::vector<Ramp> drift(field.shape.depth);
  for_each_point(planes, [&](Point at) {
    const Ramp ramp = ramp_in(at.z);
    drift[at.z] = {ramp.level - first.level,
                   {0, ramp.slope[1] - first.slope[1], ramp.slope[2] - first.slope[2]}};
  });
  return drift;
}

}  // namespace rldecon::psf
