#include "src/measure/bad_pixels.hpp"

#include <array>
#include <functional>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon::measure {
namespace {

/// A pixel and the 8 around it, mirrored at the edges of an image at least 2 pixels a side.
struct Neighbourhood {
  Neighbourhood(StackView image, Point at) : value(image(at.z, at.y, at.x)) {
    const auto mirrored = [](Index i, Index side) { return i < 0 ? 1 : i < side ? i : side - 2; };
    auto* next = around.begin();
    for_each_point({{0, -1, -1}, {1, 3, 3}}, [&](Point step) {
      if (step == Point{}) return;
      const float other = image(at.z, mirrored(at.y + step.y, image.shape.height),
                                mirrored(at.x + step.x, image.shape.width));
      // This is the second difference along both axes, which is 0 for a slope, a ridge or an edge.
      excess += (value - other) * (step.y == 0 || step.x == 0 ? 0.5 : -0.25);
      *next++ = std::isnan(other) ? value : other;
    });
    std::ranges::sort(around, std::greater{});
  }

  [[nodiscard]] double spike() const {
    return excess / (std::max(value, around.front()) - std::min(value, around.back()));
  }
  /// A cluster of up to three hot pixels leaves it alone.
  [[nodiscard]] float third_brightest() const { return around[2]; }

  float value;
  std::array<float, 8> around{};
  /// Over what the others predict, or NaN if one is masked. It has 1.5 times the noise of a pixel.
  double excess = 0;
};

/// A PSF's own spots move or spread with depth. A hot pixel, even one on the slope of a spot, is a
/// bright spike on the first and the last plane too.
bool is_stuck(StackView psf, Point at) {
  constexpr double kLeastSpike = 0.6;
  return psf.shape.depth > 1 &&
         std::ranges::all_of(std::array{Index{0}, psf.shape.depth - 1}, [&](Index z) {
           const Neighbourhood end(psf, {z, at.y, at.x});
           return end.value > psf(at.z, at.y, at.x) / 4 && end.spike() > kLeastSpike;
         });
}

/// The peak of the brightest spot that is more than a lone pixel, which in a PSF may be a hot one.
std::optional<Point> brightest_spot(StackView psf, Index z) {
  std::optional<Point> found;
  float most = 0;
  for_each_point({{z, 1, 1}, {1, psf.shape.height - 2, psf.shape.width - 2}}, [&](Point at) {
    const float value = psf(z, at.y, at.x);
    if (value <= most) return;
    const float across = std::max(psf(z, at.y, at.x - 1), psf(z, at.y, at.x + 1));
    const float along = std::max(psf(z, at.y - 1, at.x), psf(z, at.y + 1, at.x));
    constexpr float kLeastSkirt = 0.05F;
    if (std::max(across, along) > value || std::min(across, along) < kLeastSkirt * value) return;
    if (is_stuck(psf, at)) return;
    most = value;
    found = at;
  });
  return found;
}

/// The deviation of `excess` on a ring around a pixel. The noise of a resampled image is coarser
/// than Noise measures, and shows here.
double roughness_around(StackView image, Point at) {
  constexpr Index kReach = 3;
  constexpr double kDeviationsAMedian = 1.48;
  std::vector<float> sizes{0};
  for_each_point({{0, -kReach, -kReach}, {1, 2 * kReach + 1, 2 * kReach + 1}}, [&](Point step) {
    if (std::max(std::abs(step.y), std::abs(step.x)) < kReach) return;
    const Point other{0, std::clamp<Index>(at.y + step.y, 0, image.shape.height - 1),
                      std::clamp<Index>(at.x + step.x, 0, image.shape.width - 1)};
    const double excess = Neighbourhood(image, other).excess;
    if (!std::isnan(excess)) sizes.push_back(static_cast<float>(std::abs(excess)));
  });
  return kDeviationsAMedian * quantile(sizes, 0.5);
}

bool is_hot(StackView image, Point at, const Noise& noise, const Sharpness& psf) {
  // Leaving out a good pixel costs next to nothing, and fitting a hot one draws streaks.
  constexpr double kDeviations = 5;
  const Neighbourhood pixel(image, at);
  const double skirt = pixel.third_brightest();
  const double deviation = noise.deviation_at(skirt);
  // A lone one stands out even on bright, uneven light.
  const bool spike =
      pixel.excess > kDeviations * 1.5 * deviation && pixel.spike() > (1 + psf.spike) / 2;
  // A point between pixels, or at another depth, may be up to twice as steep as the PSF measured.
  const bool steep = pixel.value - noise.level >
                     2 * psf.drop * (std::max(skirt - noise.level, 0.0) + 2 * deviation);
  return (spike || steep) && pixel.value - skirt > kDeviations * roughness_around(image, at);
}

bool has_gap_above_zero(StackView plane) {
  constexpr float kLeastGap = 3;
  std::vector<float> counts = spread_sample(plane.samples(), kDarkSamples);
  if (std::erase(counts, 0.0F) == 0) return false;
  std::erase_if(counts, [](float count) { return std::isnan(count); });
  if (counts.empty()) return false;
  const float darkest = quantile(counts, 0.01);
  const float spread = quantile(counts, 0.1) - darkest;
  return spread > 0 && darkest > kLeastGap * spread;
}

/// Photon counts and thresholded frames have a gap above zero too, but their zeros lie among the
/// light, or take up much of the rows that have any.
bool has_zeros_only_in_margins(StackView plane) {
  const Index width = plane.shape.width;
  const auto is_data = [](float value) { return value != 0; };
  Index rows = 0;
  Index between = 0;
  Index scattered = 0;
  for (Index y = 0; y < plane.shape.height; ++y) {
    const std::span row(&plane(0, y, 0), width);
    const auto first = std::ranges::find_if(row, is_data);
    if (first == row.end()) continue;
    const auto last = std::find_if(row.rbegin(), row.rend(), is_data).base();
    ++rows;
    between += last - first;
    scattered += std::count(first, last, 0.0F);
  }
  constexpr Index kDeadOneIn = 1000;
  constexpr double kLeastShareOfRows = 0.7;
  return between < plane.shape.size() && scattered * kDeadOneIn <= between &&
         real(between) >= kLeastShareOfRows * real(rows * width);
}

}  // namespace

Sharpness sharpness_of(StackView psf) {
  std::vector<Neighbourhood> spots;
  float peak = 0;
  for (Index z = 0; z < psf.shape.depth; ++z) {
    if (const std::optional<Point> spot = brightest_spot(psf, z)) {
      peak = std::max(peak, spots.emplace_back(psf, *spot).value);
    }
  }
  if (spots.empty()) return {.spike = 1};
  Sharpness sharpness{.peak = peak};
  for (const Neighbourhood& spot : spots) {
    // The peaks of faint planes are mostly noise.
    if (spot.value < peak / 2) continue;
    sharpness.spike = std::max(sharpness.spike, spot.spike());
    sharpness.drop = std::max<double>(sharpness.drop, spot.value / spot.third_brightest());
  }
  return sharpness;
}

std::vector<Point> find_hot_pixels(const PlaneSource& image, const Noise& noise,
                                   const Sharpness& psf) {
  std::vector<Point> hot;
  const Index height = image.shape.height;
  const Index width = image.shape.width;
  if (height < 2 || width < 2) return hot;
  // Without noise to go by, rounding errors would stand out.
  constexpr double kLeastShareOfMean = 0.01;
  visit_planes(image, image.shape.depth, [&](Index /*z*/, StackView plane) {
    double mean = 0;
    for (const float value : plane.samples()) mean += std::isnan(value) ? 0 : std::abs(value);
    mean /= real(plane.shape.size());
    const double least = std::max(4 * std::sqrt(noise.variance), kLeastShareOfMean * mean);
    for_each_point({{}, plane.shape}, [&](Point at) {
      // Few pixels pass these quick tests.
      const float value = plane(0, at.y, at.x);
      const float lower = std::min(plane(0, at.y, at.x > 0 ? at.x - 1 : 1),
                                   plane(0, at.y, at.x + 1 < width ? at.x + 1 : width - 2));
      if (!(value - noise.level > least) || value - lower <= least) return;
      if (value - lower <= 4 * noise.deviation_at(lower)) return;
      if (is_hot(plane, at, noise, psf)) hot.push_back(at);
    });
  });
  return hot;
}

std::vector<Point> find_stuck_pixels(StackView psf, const Sharpness& sharpness) {
  if (psf.shape.depth == 1) return {};
  Stack lowest(StackView{psf.data, {1, psf.shape.height, psf.shape.width}});
  const std::span<float> values = lowest.mutable_view().samples();
  for (Index z = 1; z < psf.shape.depth; ++z) {
    std::transform(values.begin(), values.end(), &psf(z, 0, 0), values.begin(), std::ranges::min);
  }
  // Fainter ones do no harm, and what cleaning leaves of the noise is fainter still.
  constexpr double kFaintShare = 0.002;
  const double faint = kFaintShare * sharpness.peak;
  std::vector<Point> hot =
      find_hot_pixels(planes_of(lowest), {.variance = faint * faint}, sharpness);
  // The lowest values of a spot that moves a little are sharper than the spot itself.
  std::erase_if(hot, [&](Point at) { return !is_stuck(psf, at); });
  return hot;
}

bool mask_filled_margins(MutableStackView plane) {
  if (!has_gap_above_zero(plane) || !has_zeros_only_in_margins(plane)) return false;
  std::ranges::replace(plane.samples(), 0.0F, NAN);
  return true;
}

std::optional<float> find_saturation(const PlaneSource& image) {
  // Without clipping, brighter counts are rarer, so fewer pixels have the highest value than lie in
  // the 2% below it.
  constexpr float kNearShare = 0.98F;
  constexpr Index kLeastPixels = 4;
  // No camera has fewer than 8 bits.
  constexpr float kLowestLevel = 255;
  float top = kLowestLevel;
  std::vector<float> near;
  Index pixels = 0;
  visit_planes(image, image.shape.depth, [&](Index /*z*/, StackView plane) {
    for (const float value : plane.samples()) top = value > top ? value : top;
    std::erase_if(near, [&](float value) { return value < kNearShare * top; });
    std::ranges::copy_if(plane.samples(), std::back_inserter(near),
                         [&](float value) { return value >= kNearShare * top; });
    pixels += plane.shape.size();
  });
  const Index clipped = std::ranges::count(near, top);
  const bool piled = clipped >= kLeastPixels && 2 * clipped > std::ssize(near);
  return piled && 2 * clipped < pixels && top == std::round(top) ? std::optional(top)
                                                                 : std::nullopt;
}

}  // namespace rldecon::measure
