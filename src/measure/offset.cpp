#include "src/measure/offset.hpp"

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon::measure {
namespace {

/// The variance of a dark pixel, in electrons squared, for a quiet camera and for a loud one.
constexpr double kQuietVariance = 1.5 * 1.5;
constexpr double kLoudVariance = 5 * 5;

}  // namespace

Floor darkest_of(std::vector<float>& means, double deviation) {
  // A few may hold dead pixels.
  constexpr double kDarkQuantile = 0.02;
  constexpr double kNearDeviations = 2.5;
  // Each step moves to the middle of those that are as dark within their noise. More steps would
  // climb a gentle slope of light.
  constexpr int kSteps = 3;
  Floor floor{quantile(means, kDarkQuantile)};
  for (int step = 0; step < kSteps; ++step) {
    double sum = 0;
    double count = 0;
    for (const float mean : means) {
      if (std::abs(mean - floor.level) > kNearDeviations * deviation) continue;
      sum += mean;
      ++count;
    }
    if (count == 0) break;
    floor.level = sum / count;
    floor.share = count / real(std::ssize(means));
  }
  floor.unevenness = std::max(quantile(means, 0.2) - floor.level, 0.0);
  floor.mean = mean_of(means);
  return floor;
}

Floor find_floor(const PlaneSource& image, const Noise& noise) {
  // Small enough to fit between the views of a light field.
  constexpr Index kLargestTile = 8;
  constexpr Index kMostPlanes = 64;
  const Shape& shape = image.shape;
  const Index side = std::clamp<Index>(std::min(shape.height, shape.width) / 8, 1, kLargestTile);
  std::vector<float> tiles;
  std::vector<float> pixels;
  float most = -INFINITY;
  Point brightest;
  visit_planes(image, kMostPlanes, [&](Index z, StackView plane) {
    const Stack sums = binned(plane, side);
    for_each_point({{}, sums.shape()}, [&](Point at) {
      const float mean = sums.view()(0, at.y, at.x) / static_cast<float>(side * side);
      if (!std::isfinite(mean)) return;
      tiles.push_back(mean);
      if (mean > most) brightest = {z, at.y * side, at.x * side};
      most = std::max(most, mean);
    });
    const Index count = Index{kDarkSamples} / std::min(shape.depth, kMostPlanes);
    for (const float pixel : spread_sample(plane.samples(), count)) {
      if (std::isfinite(pixel)) pixels.push_back(pixel);
    }
  });
  if (tiles.empty() || pixels.empty()) return {};
  Floor floor = darkest_of(tiles, std::sqrt(noise.variance) / real(side));
  floor.darkest_pixels = quantile(pixels, 0.01);
  floor.brightest = brightest;
  return floor;
}

Offset find_offset(const Floor& floor, const Noise& noise) {
  using enum Offset::Evidence;
  if (!noise.is_random) return {};
  const double deviation = std::sqrt(noise.variance);
  // Only a frame that has lost its offset already has pixels below 0.
  if (floor.darkest_pixels < 0 && floor.level < deviation) return {0, deviation};
  if (noise.gain == 0) {
    // Light this even and this quiet would take a camera that gives several electrons a count.
    const bool is_dark = floor.share >= 0.2 && noise.variance < 0.4 * floor.level;
    return is_dark ? Offset{floor.level, deviation, dark_region} : Offset{};
  }

  // The level at which the variance would reach 0 is the offset, less the read noise's share.
  const double gain = noise.gain;
  const double variance = std::max(noise.variance + gain * (floor.level - noise.level), 0.0);
  const double zero = floor.level - variance / gain;
  const double error = std::hypot(variance * noise.gain_error / gain, noise.variance_error) / gain;
  // The variance of photon counts reaches 0 at 0.
  if (zero < 2 * error + 0.1 * floor.level) return {};

  // The floor holds at most the light that leaves a quiet camera's noise. It holds less only if it
  // is even over much of the image, and no noisier than a loud camera. Simulated diffuse specimens
  // had under a quarter of their tiles at the floor, and dark ones over 45%.
  const double evenness = std::clamp((floor.share - 0.25) / 0.2, 0.0, 1.0);
  const double most = std::max(variance / gain - gain * kQuietVariance, 0.0);
  const double fewest_electrons = variance / std::pow(gain + 2 * noise.gain_error, 2);
  // An even glow is as flat as a loud camera's offset, but its noise is skewed.
  const double skewed = noise.third_moment == 0
                            ? 0
                            : noise.third_moment / std::pow(gain - 2 * noise.gain_error, 2) +
                                  floor.level - noise.level;
  const double shown =
      std::max({floor.unevenness, 2 * gain * (fewest_electrons - kLoudVariance), skewed});
  const double light = std::lerp(most, std::min(most, shown), evenness);
  // Taking off too much harms far more than too little.
  const double caution = 2.5 * error * light / std::max(variance / gain, gain);
  const double read_noise = std::sqrt(variance - gain * light);
  // Gaps of darkness may be smaller than a tile. Their noise takes the darkest pixels this far
  // down.
  const double highest = floor.darkest_pixels + 3 * read_noise;
  return {std::max(std::min(floor.level - light - caution, highest), 0.0), read_noise,
          light < read_noise / 4 ? dark_region : intercept};
}

std::optional<Offset> shared_offset(const Offset& dark, const Floor& floor, const Noise& noise) {
  const double light = floor.level - dark.level;
  if (!noise.is_random || dark.level <= 0 || light < -dark.read_noise / 2) return std::nullopt;
  const double deviation = std::sqrt(noise.variance);
  if (light < dark.read_noise / 8)
    return Offset{floor.level, deviation, Offset::Evidence::dark_region};
  // Light adds its shot noise.
  const double added = noise.variance - dark.read_noise * dark.read_noise;
  const double above = noise.level - dark.level;
  const bool agrees = light < dark.read_noise ||
                      (noise.gain > 0 ? std::abs(added - noise.gain * above) <
                                            0.25 * noise.variance + 3 * noise.gain_error * above
                                      : added > 0.3 * noise.variance);
  if (!agrees) return std::nullopt;
  return Offset{dark.level, std::min(dark.read_noise, deviation), Offset::Evidence::dark_image};
}

double likeliest_gain(const Noise& noise, const Offset& offset) {
  if (noise.gain > 0) return noise.gain;
  const double light = noise.level - offset.level;
  const double added = noise.variance - offset.read_noise * offset.read_noise;
  // Without light to go by, the read noise is taken for the 2 electrons of a usual camera.
  return light > offset.read_noise && added > 0 ? added / light : offset.read_noise / 2;
}

double variance_at(double value, const Noise& noise, const Offset& offset) {
  return std::max(noise.variance + likeliest_gain(noise, offset) * (value - noise.level),
                  offset.read_noise * offset.read_noise);
}

}  // namespace rldecon::measure
