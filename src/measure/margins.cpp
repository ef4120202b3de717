#include "src/measure/margins.hpp"

#include "src/measure/dark_level.hpp"
#include "src/measure/noise.hpp"

namespace rldecon::measure {
namespace {

/// How far the darkest pixels that are not 0 lie above it, against their own spread.
double gap_above_zero(StackView plane) {
  Stack inner(plane);
  mask_zeros(inner.mutable_view());
  std::vector<float> counts = spread_sample(inner.view().samples(), kDarkSamples);
  std::erase_if(counts, [](float count) { return std::isnan(count); });
  if (counts.empty()) return 0;
  const float darkest = quantile(counts, 0.01);
  const float spread = quantile(counts, 0.1) - darkest;
  return spread > 0 ? darkest / spread : 0;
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

/// A mask leaves no lone pixels among its zeros, nor lone zeros, as a threshold on noise does.
bool has_smooth_outline(StackView plane) {
  Index edges = 0;
  Index lone = 0;
  const std::span<const float> pixels = plane.samples();
  for (std::size_t i = 2; i < pixels.size(); ++i) {
    if ((pixels[i] == 0) == (pixels[i - 1] == 0)) continue;
    ++edges;
    lone += (pixels[i] == 0) == (pixels[i - 2] == 0) ? 1 : 0;
  }
  constexpr Index kEdgesForEach = 20;
  return lone * kEdgesForEach <= edges;
}

}  // namespace

bool lies_far_above_zero(StackView plane) {
  // A camera's offset is tens of times its noise.
  constexpr double kLeastGap = 5;
  return gap_above_zero(plane) > kLeastGap;
}

bool has_empty_margins(StackView plane) {
  // Fewer are dead pixels.
  const Index least = std::max<Index>(std::min(plane.shape.height, plane.shape.width) / 2, 2);
  if (std::ranges::count(plane.samples(), 0.0F) < least) return false;
  // The tails of a simulated specimen go smoothly down to 0.
  if (has_plain_outline(plane)) return gap_above_zero(plane) > 1;
  if (!has_smooth_outline(plane) || !lies_far_above_zero(plane)) return false;
  // A threshold on an image without noise has a smooth outline too.
  Stack inner(plane);
  mask_zeros(inner.mutable_view());
  return measure_noise(planes_of(inner)).is_random;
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
