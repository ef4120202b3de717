#include "src/measure/margins.hpp"

#include "src/measure/dark_level.hpp"
#include "src/measure/planes.hpp"

namespace rldecon::measure {
namespace {

bool has_gap_above_zero(StackView plane) {
  constexpr float kLeastGap = 3;
  Stack inner(plane);
  mask_zeros(inner.mutable_view());
  std::vector<float> counts = spread_sample(inner.view().samples(), kDarkSamples);
  std::erase_if(counts, [](float count) { return std::isnan(count); });
  if (counts.empty()) return false;
  const float darkest = quantile(counts, 0.01);
  const float spread = quantile(counts, 0.1) - darkest;
  return spread > 0 && darkest > kLeastGap * spread;
}

/// Photon counts and thresholded frames have a gap above zero too, but their zeros lie among the
/// light. A margin leaves one run of data in each row, and a missing tile has straight sides.
bool has_plain_outline(StackView plane) {
  const auto begins_run = [&](Index y, Index x) {
    return plane(0, y, x) != 0 && (x == 0 || plane(0, y, x - 1) == 0);
  };
  Index rows = 0;
  Index ragged = 0;
  for (Index y = 0; y < plane.shape.height; ++y) {
    Index runs = 0;
    for (Index x = 0; x < plane.shape.width; ++x) {
      if (begins_run(y, x) && ++runs > 1 && y > 0 && !begins_run(y - 1, x)) ++ragged;
    }
    rows += runs > 0 ? 1 : 0;
  }
  // This allows for a few dead pixels.
  constexpr Index kRowsForEach = 10;
  return ragged * kRowsForEach <= rows;
}

}  // namespace

bool has_empty_margins(StackView plane) {
  // Fewer are dead pixels.
  const Index least = std::max<Index>(std::min(plane.shape.height, plane.shape.width) / 2, 2);
  return std::ranges::count(plane.samples(), 0.0F) >= least && has_plain_outline(plane) &&
         has_gap_above_zero(plane);
}

void mask_zeros(MutableStackView plane) {
  const Shape& shape = plane.shape;
  const auto mask = [&](Index y, Index x) {
    if (y >= 0 && y < shape.height && x >= 0 && x < shape.width && plane(0, y, x) != 0)
      plane(0, y, x) = NAN;
  };
  for (Index y = 0; y < shape.height; ++y) {
    for (Index x = 0; x < shape.width; ++x) {
      if (plane(0, y, x) != 0) continue;
      for (const Index step : {-1, 1}) {
        mask(y + step, x);
        mask(y, x + step);
      }
    }
  }
  std::ranges::replace(plane.samples(), 0.0F, NAN);
}

}  // namespace rldecon::measure
