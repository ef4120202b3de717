#include "src/core/dark_level.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/core/support.hpp"

namespace rldecon {
namespace {

/// Reorders `values`.
float quantile(std::vector<float>& values, double fraction) {
  const auto rank = static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

/// About `count` values, at an odd step so that they do not line up in a few columns.
std::vector<float> spread_sample(std::span<const float> values, std::size_t count) {
  std::vector<float> sample;
  for (std::size_t i = 0; i < values.size(); i += values.size() / count | 1) {
    sample.push_back(values[i]);
  }
  return sample;
}

/// The deviation of the noise around `level`, from the values below it, which no light has raised.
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

/// Enough to find an offset to a hundredth of the noise.
constexpr std::size_t kDarkSamples = 16384;

/// Sums over squares of a plane, each in constant time.
class SummedArea {
 public:
  SummedArea(std::span<const float> plane, Index height, Index width)
      : height_(height), width_(width), sums_((height + 1) * (width + 1)) {
    for (Index y = 0; y < height; ++y) {
      double row = 0;
      for (Index x = 0; x < width; ++x) {
        row += plane[y * width + x];
        sums_[(y + 1) * (width + 1) + x + 1] = sums_[y * (width + 1) + x + 1] + row;
      }
    }
  }

  /// Whether the pixels within `reach` of (y, x) add up to more than `noise` would make them.
  [[nodiscard]] bool stands_out(Index y, Index x, Index reach, double noise) const {
    // One dark pixel in three million passes five deviations.
    constexpr double kDeviations = 5;
    const Index top = std::max<Index>(y - reach, 0);
    const Index left = std::max<Index>(x - reach, 0);
    const Index bottom = std::min(y + reach + 1, height_);
    const Index right = std::min(x + reach + 1, width_);
    const double sum = at(bottom, right) - at(top, right) - at(bottom, left) + at(top, left);
    const auto pixels = static_cast<double>((bottom - top) * (right - left));
    return sum > 0 && sum * sum > kDeviations * kDeviations * noise * noise * pixels;
  }

 private:
  [[nodiscard]] double at(Index y, Index x) const { return sums_[y * (width_ + 1) + x]; }

  Index height_;
  Index width_;
  std::vector<double> sums_;
};

}  // namespace

void add_tile_means(StackView frame, const std::vector<bool>& usable, std::vector<float>& means) {
  // A tile's mean has a sixteenth of a pixel's noise, so a low quantile of them is barely biased.
  constexpr Index kLargestTile = 16;
  const Shape& shape = frame.shape;
  const Index tile = std::clamp<Index>(std::min(shape.height, shape.width) / 8, 1, kLargestTile);
  for_each_point({{}, {shape.depth, shape.height / tile, shape.width / tile}}, [&](Point place) {
    double total = 0;
    double pixels = 0;
    for_each_point({{place.z, place.y * tile, place.x * tile}, {1, tile, tile}}, [&](Point at) {
      const Index i = (at.z * shape.height + at.y) * shape.width + at.x;
      if (!usable.empty() && !usable[i]) return;
      total += frame.data[i];
      pixels += 1;
    });
    if (pixels > 0) means.push_back(static_cast<float>(total / pixels));
  });
}

float darkest_level(std::vector<float> means) {
  // Right as long as a fifth of the frame is dark.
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
  return static_cast<float>(std::accumulate(sample.begin(), sample.end(), 0.0) /
                            static_cast<double>(sample.size()));
}

bool has_plain_offset(std::span<const float> kernel) {
  // Smaller kernels may well be lit to their edges.
  constexpr std::size_t kLeastPixels = 256;
  if (kernel.size() < kLeastPixels) return false;
  std::vector<float> sample = spread_sample(kernel, kLeastPixels * 4);
  const double mean =
      std::accumulate(sample.begin(), sample.end(), 0.0) / static_cast<double>(sample.size());
  const float median = quantile(sample, 0.5);
  return median > 0.2 * mean && quantile(sample, 0.05) > 0.6F * median &&
         std::ranges::max(kernel) > 1.5F * median;
}

void remove_offset_and_noise(MutableStackView kernel, float offset) {
  const double noise = noise_below(spread_sample(kernel.samples(), kDarkSamples), offset);
  for (float& value : kernel.samples()) value -= offset;
  const Shape& shape = kernel.shape;
  for (Index z = 0; z < shape.depth; ++z) {
    const SummedArea area(kernel.plane(z), shape.height, shape.width);
    for_each_point({{z, 0, 0}, {1, shape.height, shape.width}}, [&](Point at) {
      // 3 x 3 pixels find a small spot, and 7 x 7 the faint skirt of a wide one.
      if (!area.stands_out(at.y, at.x, 1, noise) && !area.stands_out(at.y, at.x, 3, noise)) {
        kernel(z, at.y, at.x) = 0;
      }
    });
  }
}

}  // namespace rldecon
