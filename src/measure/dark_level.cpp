#include "src/measure/dark_level.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"

namespace rldecon::measure {

float quantile(std::vector<float>& values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

std::vector<float> spread_sample(std::span<const float> values, std::size_t count) {
  std::vector<float> sample;
  for (std::size_t i = 0; i < values.size(); i += values.size() / count | 1) {
    sample.push_back(values[i]);
  }
  return sample;
}

double noise_below(std::span<const float> values, float level) {
  double squares = 0;
  double count = 0;
  for (const float value : values) {
    if (value > level) continue;
    const double below = static_cast<double>(level) - value;
    squares += below * below;
    count += value < level ? 1 : 0.5;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

namespace {

void add_columns(StackView rows, std::span<double> totals) {
  const Index width = rows.shape.width;
  Index y = 0;
  // Four rows at a time save most of the loads and stores of the totals.
  for (; y + 4 <= rows.shape.height; y += 4) {
    for (Index x = 0; x < width; ++x) {
      totals[x] =
          totals[x] + rows(0, y, x) + rows(0, y + 1, x) + rows(0, y + 2, x) + rows(0, y + 3, x);
    }
  }
  for (; y < rows.shape.height; ++y) {
    for (Index x = 0; x < width; ++x) totals[x] += rows(0, y, x);
  }
}

}  // namespace

void add_tile_means(StackView frame, const std::vector<bool>& usable, std::vector<float>& means) {
  // A tile's mean has a sixteenth of a pixel's noise, so a low quantile of them is barely biased.
  constexpr Index kLargestTile = 16;
  const Shape& shape = frame.shape;
  const Index tile = std::clamp<Index>(std::min(shape.height, shape.width) / 8, 1, kLargestTile);
  // A row of tiles is first added up column by column, which vectorises.
  std::vector<double> totals;
  std::vector<int> left_out;
  for_each_point({{}, {shape.depth, shape.height / tile, 1}}, [&](Point place) {
    totals.assign(shape.width, 0);
    left_out.assign(shape.width, 0);
    const StackView rows{&frame(place.z, place.y * tile, 0), {1, tile, shape.width}};
    if (usable.empty()) {
      add_columns(rows, totals);
    } else {
      auto is_usable = usable.begin() + (rows.data - frame.data);
      for_each_point({{}, rows.shape}, [&](Point at) {
        if (*is_usable++) {
          totals[at.x] += rows(0, at.y, at.x);
        } else {
          ++left_out[at.x];
        }
      });
    }
    for (Index x = 0; x + tile <= shape.width; x += tile) {
      const double total = std::accumulate(&totals[x], &totals[x] + tile, 0.0);
      const Index pixels = tile * tile - std::accumulate(&left_out[x], &left_out[x] + tile, 0);
      if (pixels > 0) means.push_back(static_cast<float>(total / static_cast<double>(pixels)));
    }
  });
}

float darkest_level(std::vector<float> means) {
  // This quantile gives the dark level as long as a fifth of the frame is dark.
  constexpr double kDarkQuantile = 0.1;
  return means.empty() ? 0 : std::max(quantile(means, kDarkQuantile), 0.0F);
}

float frame_background(StackView frame, const std::vector<bool>& usable) {
  std::vector<float> means;
  add_tile_means(frame, usable, means);
  return darkest_level(std::move(means));
}

float psf_offset(std::span<const float> kernel) {
  // A median of whole counts is a whole count, so it is refined by the mean of what lies near it.
  constexpr double kNearDeviations = 3;
  std::vector<float> sample = spread_sample(kernel, kDarkSamples);
  const float median = quantile(sample, 0.5);
  const double near = std::max(kNearDeviations * noise_below(sample, median), 0.0);
  std::erase_if(sample, [&](float value) { return std::abs(value - median) > near; });
  return static_cast<float>(mean_of(sample));
}

bool has_plain_offset(std::span<const float> kernel) {
  // Smaller kernels may well be lit to their edges.
  constexpr std::size_t kLeastPixels = 256;
  if (kernel.size() < kLeastPixels) return false;
  std::vector<float> sample = spread_sample(kernel, kLeastPixels * 4);
  const double mean = mean_of(sample);
  const float median = quantile(sample, 0.5);
  return median > 0.2 * mean && quantile(sample, 0.05) > 0.6F * median &&
         std::ranges::max(kernel) > 1.5F * median;
}

double psf_noise(std::span<const float> kernel, float offset) {
  return noise_below(spread_sample(kernel, kDarkSamples), offset);
}

}  // namespace rldecon::measure
