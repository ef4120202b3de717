#include "src/measure/noise.hpp"

#include <array>
#include <map>
#include <utility>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon::measure {
namespace {

/// The mean of 5 x 5 pixels, and their fourth difference along both axes, scaled to keep the
/// variance of white noise. The two filters are orthogonal, so sorting by one does not bias the
/// other.
struct Patch {
  float level;
  float detail;
  /// The second difference, scaled likewise.
  float coarse_detail;
};

std::vector<Patch> sample_patches(const PlaneSource& image) {
  constexpr Index kMostPatches = 100'000;
  constexpr Index kMostPlanes = 16;
  constexpr std::array<double, 5> kDifference{1, -4, 6, -4, 1};
  constexpr double kNorm = 70;
  constexpr std::array<double, 5> kCoarseDifference{0, 1, -2, 1, 0};
  constexpr double kCoarseNorm = 6;
  const Index rows = image.shape.height - 4;
  const Index columns = image.shape.width - 4;
  std::vector<Patch> patches;
  if (rows < 1 || columns < 1) return patches;
  const Index step = rows * columns * std::min(image.shape.depth, kMostPlanes) / kMostPatches | 1;
  visit_planes(image, kMostPlanes, [&](Index /*z*/, StackView plane) {
    for (Index i = 0; i < rows * columns; i += step) {
      double sum = 0;
      double detail = 0;
      double coarse = 0;
      for_each_point({{}, {1, 5, 5}}, [&](Point at) {
        const double value = plane(0, i / columns + at.y, i % columns + at.x);
        sum += value;
        detail += value * kDifference[at.y] * kDifference[at.x];
        coarse += value * kCoarseDifference[at.y] * kCoarseDifference[at.x];
      });
      if (!std::isfinite(sum)) continue;
      patches.push_back({static_cast<float>(sum / 25), static_cast<float>(detail / kNorm),
                         static_cast<float>(coarse / kCoarseNorm)});
    }
  });
  return patches;
}

/// A point on the curve.
struct Band {
  double level = 0;
  double variance = 0;
  /// The variance of that variance.
  double doubt = 0;
};

Band band_of(std::span<const Patch> patches, float Patch::*detail = &Patch::detail) {
  // Four deviations are six times the median magnitude. Beyond lie hot pixels and sharp beads.
  constexpr float kOutlier = 6;
  // Patches overlap, so only about one in four is independent.
  constexpr double kOverlap = 4;
  Band band;
  std::vector<float> sizes;
  for (const Patch& patch : patches) {
    band.level += patch.level / real(std::ssize(patches));
    sizes.push_back(std::abs(patch.*detail));
  }
  const float limit = kOutlier * quantile(sizes, 0.5);
  std::erase_if(sizes, [limit](float size) { return size > limit; });
  const double count = real(std::ssize(sizes));
  for (const double size : sizes) band.variance += size * size / count;
  band.doubt = 2 * kOverlap * band.variance * band.variance / count;
  return band;
}

constexpr std::size_t kLeastPatches = 50;

/// The weighted median of the slopes from `dark` to bands of ever brighter `patches`.
double slope_from(const Band& dark, std::span<const Patch> patches) {
  constexpr double kBandRatio = 1.5;
  constexpr double kLargestRelativeError = 0.3;
  std::map<double, double> weights;
  double total = 0;
  auto begin =
      std::ranges::upper_bound(patches, dark.level + std::sqrt(dark.variance), {}, &Patch::level);
  while (patches.end() - begin >= std::ptrdiff_t{kLeastPatches}) {
    const double top = dark.level + kBandRatio * (begin->level - dark.level);
    const auto end =
        std::ranges::upper_bound(begin + kLeastPatches, patches.end(), top, {}, &Patch::level);
    const Band band = band_of({std::exchange(begin, end), end});
    if (band.doubt + dark.doubt == 0) continue;
    const double rise = band.level - dark.level;
    const double weight = rise * rise / (band.doubt + dark.doubt);
    weights[(band.variance - dark.variance) / rise] += weight;
    total += weight;
  }
  double passed = 0;
  for (const auto& [slope, weight] : weights) {
    if ((passed += weight) < total / 2) continue;
    return kLargestRelativeError * slope * std::sqrt(total) > 1 ? slope : 0;
  }
  return 0;
}

/// Moves from the darkest tiles to the middle of those that are as dark within their `noise`.
void settle_level(std::vector<float>& tiles, double noise, Floor& floor) {
  // A few tiles may hold dead pixels.
  constexpr double kDarkQuantile = 0.02;
  constexpr double kNearDeviations = 2.5;
  // More steps would climb a gentle slope of light.
  constexpr int kSteps = 3;
  floor.level = quantile(tiles, kDarkQuantile);
  for (int step = 0; step < kSteps; ++step) {
    double sum = 0;
    double count = 0;
    for (const float tile : tiles) {
      if (std::abs(tile - floor.level) > kNearDeviations * noise) continue;
      sum += tile;
      ++count;
    }
    floor.level = sum / count;
    floor.share = count / real(std::ssize(tiles));
  }
}

}  // namespace

Noise measure_noise(const PlaneSource& image) {
  std::vector<Patch> patches = sample_patches(image);
  if (patches.size() < kLeastPatches) return {};
  std::ranges::stable_sort(patches, {}, &Patch::level);
  const auto darkest = std::span(patches).first(std::max(patches.size() / 10, kLeastPatches));
  const Band dark = band_of(darkest);
  return {dark.level, dark.variance, slope_from(dark, patches),
          band_of(darkest, &Patch::coarse_detail).variance};
}

bool has_white_noise(const Noise& noise, const Floor& floor, bool whole_counts) {
  // Where no light falls, nothing but smoothing makes the coarser detail this much the stronger.
  constexpr double kMostRatio = 1.2;
  if (noise.variance == 0) return noise.gain > 0;
  // Elsewhere a sharp PSF may, but then the counts are as the camera wrote them.
  return noise.coarse_variance < kMostRatio * noise.variance || (whole_counts && !floor.is_dark());
}

Floor find_floor(const PlaneSource& image, const Noise& noise, Model model) {
  // Small enough to fit between the views of a light field.
  constexpr Index kLargestTile = 8;
  const Shape& shape = image.shape;
  const Index side = std::clamp<Index>(std::min(shape.height, shape.width) / 8, 1, kLargestTile);
  Floor floor;
  std::vector<float> tiles;
  std::vector<float> pixels;
  float most = -INFINITY;
  visit_planes(image, shape.depth, [&](Index z, StackView plane) {
    const Stack sums = binned(plane, side);
    for_each_point({{}, sums.shape()}, [&](Point at) {
      const float mean = sums.view()(0, at.y, at.x) / static_cast<float>(side * side);
      if (!std::isfinite(mean)) return;
      tiles.push_back(mean);
      if (mean > most) floor.brightest = {z, at.y * side, at.x * side};
      most = std::max(most, mean);
    });
    for (const float pixel : spread_sample(plane.samples(), kDarkSamples / shape.depth + 1)) {
      if (std::isfinite(pixel)) pixels.push_back(pixel);
    }
  });
  if (tiles.empty() || pixels.empty()) return floor;
  floor.mean = mean_of(tiles);
  settle_level(tiles, std::sqrt(noise.variance) / real(side), floor);

  floor.offset = floor.level;
  floor.read_noise = std::sqrt(noise.variance);
  if (noise.gain > 0 && (!floor.is_dark() || model == Model::volume)) {
    // Taking off too much harms far more than too little. So the curve is followed down to the read
    // noise of a quiet camera, and a little further for the doubt in its slope.
    constexpr double kReadElectrons = 1.5;
    constexpr double kCaution = 1.1;
    const double read_variance = std::min(noise.variance, std::pow(kReadElectrons * noise.gain, 2));
    double light = kCaution * (noise.variance - read_variance) / noise.gain;
    if (model == Model::volume) {
      // A z-stack's haze is uneven. It doubles within the darkest fifth of the stack, or within the
      // darker half if there is more noise than even a loud camera reads.
      constexpr double kMostReadElectrons = 4;
      const double surely =
          noise.variance / noise.gain - kMostReadElectrons * kMostReadElectrons * noise.gain;
      const double fifth = quantile(tiles, 0.2) - floor.level;
      light = std::min(light, std::clamp(surely, fifth, quantile(tiles, 0.5) - floor.level));
    }
    light = std::clamp(light, 0.0, std::max(floor.level, 0.0));
    floor.offset = floor.level - light;
    floor.read_noise = std::sqrt(std::max(noise.variance - noise.gain * light, read_variance));
  }
  // Gaps of darkness may be smaller than a tile. Their noise takes the darkest pixels this far
  // down.
  constexpr double kDarkestDeviations = 2;
  if (!floor.is_dark())
    floor.offset =
        std::min(floor.offset, quantile(pixels, 0.01) + kDarkestDeviations * floor.read_noise);
  floor.offset = std::max(floor.offset, 0.0);
  return floor;
}

}  // namespace rldecon::measure
