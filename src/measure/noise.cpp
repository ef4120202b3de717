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
  /// The level with each pixel weighed by its share in the detail's variance, which on the flank of
  /// a sharp spot is far below the mean.
  float central_level = level;
  /// How far the middle pixel is above the mean.
  float middle = 0;
};

std::vector<Patch> sample_patches(const PlaneSource& image) {
  constexpr Index kMostPatches = 200'000;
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
      double central = 0;
      for_each_point({{}, {1, 5, 5}}, [&](Point at) {
        const double value = plane(0, i / columns + at.y, i % columns + at.x);
        sum += value;
        const double weight = kDifference[at.y] * kDifference[at.x] / kNorm;
        detail += value * weight;
        central += value * weight * weight;
        coarse += value * kCoarseDifference[at.y] * kCoarseDifference[at.x];
      });
      if (!std::isfinite(sum)) continue;
      patches.push_back(
          {static_cast<float>(sum / 25), static_cast<float>(detail),
           static_cast<float>(coarse / kCoarseNorm), static_cast<float>(central),
           static_cast<float>(plane(0, i / columns + 2, i % columns + 2) - sum / 25)});
    }
  });
  return patches;
}

/// A point on the curve.
struct Band {
  double level = 0;
  double variance = 0;
  /// The standard error of that variance.
  double error = 0;
};

Band band_of(std::span<const Patch> patches, float Patch::*detail = &Patch::detail) {
  // Four deviations are six times the median magnitude. Beyond lie hot pixels and sharp beads.
  constexpr float kOutlier = 6;
  // Patches overlap, so only about one in four is independent.
  constexpr double kOverlap = 4;
  Band band;
  std::vector<float> sizes;
  for (const Patch& patch : patches) {
    band.level += patch.central_level / real(std::ssize(patches));
    sizes.push_back(std::abs(patch.*detail));
  }
  // Of sparse photon counts, most patches hold none.
  const float limit = std::max(kOutlier * quantile(sizes, 0.5), 2 * quantile(sizes, 0.9));
  std::erase_if(sizes, [limit](float size) { return size > limit; });
  const double count = real(std::ssize(sizes));
  for (const double size : sizes) band.variance += size * size / count;
  band.error = band.variance * std::sqrt(2 * kOverlap / count);
  return band;
}

double third_moment_of(std::span<const Patch> patches, double variance) {
  // Beyond lie hot pixels and the flanks of spots.
  const double limit = 5 * std::sqrt(variance);
  double sum = 0;
  double count = 0;
  for (const Patch& patch : patches) {
    if (std::abs(patch.middle) > limit) continue;
    sum += patch.middle;
    ++count;
  }
  double cubes = 0;
  double sixths = 0;
  for (const Patch& patch : patches) {
    if (std::abs(patch.middle) > limit) continue;
    const double cube = std::pow(patch.middle - sum / count, 3);
    cubes += cube;
    sixths += cube * cube;
  }
  // Taking off the mean of 25 pixels leaves this share of it.
  constexpr double kKept = 24.0 * 23 / (25 * 25);
  // Of normal noise, the standard error is 0.63 times this root, so this asks for four of them.
  return cubes > 2.5 * std::sqrt(sixths) ? cubes / count / kKept : 0;
}

constexpr std::size_t kLeastPatches = 50;

/// The weighted median of the slopes from `dark` to bands of ever brighter `patches`.
void fit_gain(const Band& dark, std::span<const Patch> patches, Noise& noise) {
  constexpr double kBandRatio = 1.5;
  constexpr double kLargestRelativeError = 0.3;
  std::map<double, double> weights;
  double total = 0;
  // The dark band's error is common to all slopes, so it does not average out.
  double common = 0;
  auto begin =
      std::ranges::upper_bound(patches, dark.level + std::sqrt(dark.variance), {}, &Patch::level);
  while (patches.end() - begin >= std::ptrdiff_t{kLeastPatches}) {
    const double top = dark.level + kBandRatio * (begin->level - dark.level);
    const auto end =
        std::ranges::upper_bound(begin + kLeastPatches, patches.end(), top, {}, &Patch::level);
    const Band band = band_of({std::exchange(begin, end), end});
    const double rise = band.level - dark.level;
    if (band.error + dark.error == 0 || rise <= 0) continue;
    const double weight = rise * rise / (band.error * band.error + dark.error * dark.error);
    weights[(band.variance - dark.variance) / rise] += weight;
    total += weight;
    common += weight * dark.error / rise;
  }
  double passed = 0;
  for (const auto& [slope, weight] : weights) {
    if ((passed += weight) < total / 2) continue;
    const double error = std::hypot(1 / std::sqrt(total), common / total);
    if (error > kLargestRelativeError * slope) return;
    noise.gain = slope;
    noise.gain_error = error;
    return;
  }
}

/// The variance for each pixel, as blocks of `side` show it in the darkest fifth of the image.
Band variance_in_blocks(const PlaneSource& image, Index side) {
  constexpr Index kMostPlanes = 4;
  std::vector<Patch> patches;
  visit_planes(image, kMostPlanes, [&](Index /*z*/, StackView plane) {
    const Stack sums = binned(plane, side);
    const StackView at = sums;
    for_each_point({{}, {1, at.shape.height - 1, at.shape.width - 1}}, [&](Point first) {
      const float one = at(0, first.y, first.x) + at(0, first.y + 1, first.x + 1);
      const float other = at(0, first.y + 1, first.x) + at(0, first.y, first.x + 1);
      const auto pixels = static_cast<float>(2 * side);
      if (std::isfinite(one + other))
        patches.push_back({(one + other) / (pixels * pixels), (one - other) / pixels});
    });
  });
  if (patches.size() < kLeastPatches) return {};
  const auto darkest = patches.begin() + std::ssize(patches) / 5;
  std::ranges::nth_element(patches, darkest, {}, &Patch::level);
  return band_of({patches.begin(), darkest});
}

/// Interpolation weakens the finest noise and keeps the coarse. Returns the ratio of their
/// variances, or 1 if there is no sign of that.
double smoothing_of(const PlaneSource& image, const Noise& noise) {
  // Noise has about the same variance at both sizes, and a specimen's detail far more at the
  // larger.
  constexpr double kMostGrowth = 2.5;
  constexpr double kLeastRatio = 1.5;
  const Band small = variance_in_blocks(image, 3);
  const Band large = variance_in_blocks(image, 6);
  if (large.variance > kMostGrowth * small.variance) return 1;
  return small.variance > kLeastRatio * noise.variance
             ? std::max(small.variance, large.variance) / noise.variance
             : 1;
}

}  // namespace

Noise measure_noise(const PlaneSource& image) {
  std::vector<Patch> patches = sample_patches(image);
  if (patches.size() < kLeastPatches) return {};
  std::ranges::stable_sort(patches, {}, &Patch::level);
  const auto darkest = std::span(patches).first(std::max(patches.size() / 10, kLeastPatches));
  const Band dark = band_of(darkest);
  Noise noise{dark.level, dark.variance, dark.error};
  fit_gain(dark, patches, noise);
  // A third moment takes more samples than a variance, so their extra light is allowed for.
  const auto darker = std::span(patches).first(std::max(patches.size() * 2 / 5, kLeastPatches));
  const Band more = band_of(darker);
  noise.third_moment = std::max(
      third_moment_of(darker, more.variance) - noise.gain * noise.gain * (more.level - dark.level),
      0.0);

  bool whole = true;
  visit_planes(image, 1, [&](Index /*z*/, StackView plane) { whole = has_whole_counts(plane); });
  // Coarse detail over fine is 1 for white noise, under 3 after bilinear interpolation, and far
  // more for an image without noise. Rounding such an image gives a variance of 1/12.
  const double coarse = band_of(darkest, &Patch::coarse_detail).variance;
  const double rounding = whole ? 0.12 : std::pow(1e-6 * dark.level, 2);
  noise.is_random = coarse < 4 * dark.variance && dark.variance > rounding;
  if (!noise.is_random || (whole && coarse < 1.2 * dark.variance)) return noise;
  const double smoothing = smoothing_of(image, noise);
  for (double* term : {&noise.variance, &noise.variance_error, &noise.gain, &noise.gain_error})
    *term *= smoothing;
  return noise;
}

}  // namespace rldecon::measure
