#include "src/measure/hot_pixels.hpp"

#include <array>
#include <functional>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon::measure {
namespace {

/// The sharpness of a Gaussian with a deviation of half a pixel.
constexpr double kMostSpike = 0.7;
constexpr float kSteepest = 8;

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

bool is_spike(StackView image, Point at, const Noise& noise, const Sharpness& psf) {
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
  // Among sparse photon counts, the dark has no noise to judge a few photons by.
  return (spike || steep) && pixel.value - skirt > 3 * noise.deviation_at(pixel.value) &&
         pixel.value - skirt > kDeviations * roughness_around(image, at);
}

/// How far the brightest of the 3 x 3 pixels at `place` stands above those two pixels from it.
std::optional<double> prominence_near(StackView image, Position place) {
  const Point centre{0, std::llround(place.y), std::llround(place.x)};
  constexpr Index kReach = 2;
  if (!lies_in(image.shape, centre - Point{0, kReach, kReach}) ||
      !lies_in(image.shape, centre + Point{0, kReach, kReach}))
    return std::nullopt;
  double top = -INFINITY;
  double ring = 0;
  for_each_point({{0, -kReach, -kReach}, {1, 5, 5}}, [&](Point step) {
    const double value = image(0, centre.y + step.y, centre.x + step.x);
    if (std::max(std::abs(step.y), std::abs(step.x)) == kReach) {
      ring += value / 16;
    } else {
      top = std::max(top, value);
    }
  });
  return std::isfinite(top - ring) ? std::optional(top - ring) : std::nullopt;
}

constexpr Index kPlanesForHotPixels = 8;

/// Each pixel's lowest value in planes spread over a stack.
Stack lowest_plane(const PlaneSource& stack) {
  Stack lowest({1, stack.shape.height, stack.shape.width});
  const std::span<float> values = lowest.mutable_view().samples();
  std::ranges::fill(values, NAN);
  visit_planes(stack, kPlanesForHotPixels, [&](Index /*z*/, StackView plane) {
    std::ranges::transform(values, plane.samples(), values.begin(),
                           [](float low, float value) { return std::fmin(low, value); });
  });
  return lowest;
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

std::vector<Point> find_spikes(StackView plane, const Noise& noise, Sharpness psf) {
  std::vector<Point> spikes;
  const Index width = plane.shape.width;
  if (plane.shape.height < 2 || width < 2) return spikes;
  // Otherwise a PSF that is nearly a lone pixel would leave nothing to find.
  psf.spike = std::min(psf.spike, kMostSpike);
  // Without noise to go by, rounding errors would stand out.
  constexpr double kLeastShareOfMean = 0.01;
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
    if (is_spike(plane, at, noise, psf)) spikes.push_back(at);
  });
  if (spikes.empty()) return spikes;

  // A brighter one hides its neighbour, until it is filled in.
  Stack filled(plane);
  for (const Point& at : spikes)
    filled.mutable_view()(0, at.y, at.x) = Neighbourhood(plane, at).third_brightest();
  for (const Point& spike : std::vector(spikes)) {
    for_each_point({spike - Point{0, 1, 1}, {1, 3, 3}}, [&](Point at) {
      if (!lies_in(plane.shape, at) || !(filled.view()(0, at.y, at.x) - noise.level > least) ||
          !is_spike(filled, at, noise, psf))
        return;
      spikes.push_back(at);
      filled.mutable_view()(0, at.y, at.x) = Neighbourhood(filled, at).third_brightest();
    });
  }
  return spikes;
}

std::vector<Point> spikes_that_stay(const PlaneSource& stack, const Noise& noise,
                                    const Sharpness& psf) {
  const Stack lowest = lowest_plane(stack);
  const std::vector<Point> spikes = find_spikes(lowest, noise, psf);
  // The lowest values of a crowded stack are jagged, where no one plane is.
  std::vector<int> votes(spikes.size());
  visit_planes(stack, kPlanesForHotPixels, [&](Index /*z*/, StackView plane) {
    for (std::size_t i = 0; i < spikes.size(); ++i) {
      const double excess = Neighbourhood(plane, spikes[i]).excess;
      // Beside a brighter hot pixel, this is below 0.
      const double expected = Neighbourhood(lowest, spikes[i]).excess;
      if (!std::isnan(excess)) votes[i] += excess >= expected - std::abs(expected) / 2 ? 1 : -3;
    }
  });
  std::vector<Point> staying;
  for (std::size_t i = 0; i < spikes.size(); ++i) {
    if (votes[i] >= 0) staying.push_back(spikes[i]);
  }
  return staying;
}

bool other_views_confirm(StackView frame, Point at, const Noise& noise, const Lenslets& lenslets) {
  // A lenslet may pass half the light of another, and a point between pixels has half the peak.
  constexpr double kLeastShare = 0.15;
  const Neighbourhood own(frame, at);
  const double least = std::max(kLeastShare * (own.value - own.third_brightest()),
                                3 * noise.deviation_at(own.third_brightest()));
  // It may belong to the nearest view, or to one of those around that.
  const Position here{real(at.y), real(at.x)};
  const Position centre{real(frame.shape.height / 2), real(frame.shape.width / 2)};
  const Index steps = std::llround(std::ceil(2 * lenslets.parallax())) + 1;
  for (const Lenslet& view : lenslets.views) {
    if ((here - centre - view.spot).length() > 1.2 * lenslets.pitch) continue;
    for (Index step = -steps; step <= steps; ++step) {
      const double depth = real(step) / real(steps);
      int votes = 0;
      for (const Lenslet& other : lenslets.views) {
        const auto prominence = prominence_near(frame, here - view.at(depth) + other.at(depth));
        if (&other != &view && prominence) votes += *prominence > least ? 1 : -1;
      }
      // One view may agree by chance.
      if (votes > 1) return true;
    }
  }
  return false;
}

bool is_lone_pixel(StackView image, Point at, const Noise& noise) {
  // A Gaussian with a deviation of 0.4 pixels puts 4% of its peak on each of the nearest four.
  constexpr double kMostSkirt = 0.03;
  const Neighbourhood pixel(image, at);
  const double floor = pixel.around[5];
  const double skirt = pixel.around[3] - floor + noise.deviation_at(floor);
  return skirt < kMostSkirt * (pixel.value - floor);
}

float without_spike(StackView image, Point at, const Noise& noise) {
  const float value = image(at.z, at.y, at.x);
  if (value - noise.level <= 4 * std::sqrt(noise.variance) ||
      std::min(image.shape.height, image.shape.width) < 2)
    return value;
  const StackView plane{image.plane(at.z).data(), {1, image.shape.height, image.shape.width}};
  const Point place{0, at.y, at.x};
  if (!is_spike(plane, place, noise, {.spike = kMostSpike, .drop = kSteepest})) return value;
  const Neighbourhood pixel(plane, place);
  return (pixel.around[3] + pixel.around[4]) / 2;
}

void remove_spikes(MutableStackView image, float level) {
  if (image.shape.height < 2 || image.shape.width < 2) return;
  // Fainter ones do no harm, and are most of the pixels.
  const float faint = level + (std::ranges::max(image.samples()) - level) / 1000;
  for_each_point({{}, image.shape}, [&](Point at) {
    float& value = image(at.z, at.y, at.x);
    const auto is_low = [&](Index step) {
      const float other =
          image(at.z, at.y, std::clamp<Index>(at.x + step, 0, image.shape.width - 1));
      return kSteepest * (other - level) < value - level;
    };
    if (value <= faint || !(is_low(-1) || is_low(1))) return;
    const float skirt = std::max(Neighbourhood(image, at).third_brightest() - level, 0.0F);
    value = std::min(value, level + kSteepest * skirt);
  });
}

std::vector<Point> find_stuck_pixels(StackView psf, const Sharpness& sharpness) {
  if (psf.shape.depth == 1) return {};
  // Fainter ones do no harm, and what cleaning leaves of the noise is fainter still.
  constexpr double kFaintShare = 0.002;
  const double faint = kFaintShare * sharpness.peak;
  std::vector<Point> hot =
      find_spikes(lowest_plane(planes_of(psf)), {.variance = faint * faint}, sharpness);
  // The lowest values of a spot that moves a little are sharper than the spot itself.
  std::erase_if(hot, [&](Point at) { return !is_stuck(psf, at); });
  return hot;
}

}  // namespace rldecon::measure
