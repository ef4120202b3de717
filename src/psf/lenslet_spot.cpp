#include "src/psf/lenslet_spot.hpp"

#include <numbers>
#include <numeric>

#include "src/measure/dark_level.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon::psf {
namespace {

using measure::Position;
using measure::real;

double distance_from(Position place, Point at) {
  return (Position{real(at.y), real(at.x)} - place).length();
}

/// Up to a few thousand pixels, spread over a ring.
std::vector<float> ring_around(StackView plane, Position place, double inner, double outer) {
  constexpr double kPixels = 2000;
  const Index step = std::max<Index>(
      std::llround(std::sqrt(std::numbers::pi * (outer * outer - inner * inner) / kPixels)), 1);
  const Index reach = std::llround(outer) / step + 1;
  std::vector<float> ring;
  for_each_point({{0, -reach, -reach}, {1, 2 * reach + 1, 2 * reach + 1}}, [&](Point cell) {
    const Point at{0, std::llround(place.y) + step * cell.y, std::llround(place.x) + step * cell.x};
    const double distance = distance_from(place, at);
    if (distance >= inner && distance <= outer && lies_in(plane.shape, at))
      ring.push_back(plane(0, at.y, at.x));
  });
  return ring;
}

struct Surroundings {
  measure::Noise noise;
  /// The spot's light lies within this.
  double radius = 0;
};

/// Stray light may make the disc of a field stop glow, so the level is taken as near to the spot as
/// its own light allows. Nothing if the place is far off the plane.
std::optional<Surroundings> surroundings_of(StackView plane, Position place, double gap,
                                            const measure::Noise& noise) {
  std::array rings{ring_around(plane, place, 0.2 * gap, 0.28 * gap),
                   ring_around(plane, place, 0.28 * gap, 0.36 * gap),
                   ring_around(plane, place, 0.42 * gap, 0.5 * gap)};
  if (std::ranges::any_of(rings, [](const auto& ring) { return ring.empty(); }))
    return std::nullopt;
  const double inner = measure::quantile(rings[0], 0.5);
  const double middle = measure::quantile(rings[1], 0.5);
  const double deviation = noise.deviation_at(middle);
  // The lower quartile shows if part of this ring is beyond the disc.
  const double outer = measure::quantile(rings[2], 0.25) + 0.67 * deviation;
  const bool is_lit = inner - middle > deviation / 2;
  // A spot's light falls ever more slowly, and a disc's all at once.
  const int ring = !is_lit ? 0 : inner - middle > middle - outer ? 2 : 1;
  const float level = measure::psf_offset(rings[ring]);
  const double own = std::max(measure::psf_noise(rings[ring], level), noise.deviation_at(level));
  return Surroundings{{.level = level, .variance = own * own, .gain = noise.gain},
                      (ring == 2 ? 0.5 : 0.36) * gap};
}

/// Zeroes all that lies beyond a dark ring around the spot: specks of noise, cosmic rays, dust.
void cut_at_dark_ring(MutableStackView patch, Position centre) {
  std::vector<double> rings(patch.shape.height + patch.shape.width + 1);
  const auto ring_of = [&](Point at) { return static_cast<Index>(distance_from(centre, at)); };
  for_each_point({{}, patch.shape}, [&](Point at) {
    if (patch(0, at.y, at.x) > 0) rings[ring_of(at)] += patch(0, at.y, at.x);
  });
  // The dark rings of diffraction are narrower than this, and than half their radius.
  constexpr Index kLeastGap = 3;
  double rest = std::reduce(rings.begin(), rings.end()) / 2;
  Index last = 0;
  for (Index i = 0; i < std::ssize(rings); ++i) {
    if (rest <= 0 && i - last > std::max(kLeastGap, last / 2)) break;
    if (rings[i] > 0) last = i;
    rest -= rings[i];
  }
  for_each_point({{}, patch.shape}, [&](Point at) {
    if (patch(0, at.y, at.x) > 0 && ring_of(at) > last) patch(0, at.y, at.x) = 0;
  });
}

/// The centroid of the pixels above half of the peak and their neighbours. Without those, a narrow
/// spot would seem to jump from pixel to pixel.
Position bright_centre(StackView patch, float peak) {
  const auto above = [&](Point at) {
    if (patch(0, at.y, at.x) == 0) return 0.0F;
    bool is_bright = false;
    for_each_point(box_around(at, {0, 1, 1}, patch.shape),
                   [&](Point near) { is_bright |= patch(0, near.y, near.x) > peak / 2; });
    return is_bright ? patch(0, at.y, at.x) : 0;
  };
  const Lengths centre = *centroid_of({{}, patch.shape}, above);
  return {centre[1], centre[2]};
}

}  // namespace

std::optional<NoisySpot> noisy_spot(StackView plane, Position place, double gap,
                                    const measure::Noise& noise) {
  const std::optional<Surroundings> around = surroundings_of(plane, place, gap, noise);
  if (!around) return std::nullopt;
  const double radius = around->radius;
  const Box box = box_around(pixel_at(place), {0, radius + 1, radius + 1}, plane.shape);
  const auto light_at = [&](Point at) {
    // With coarse pixels, the spot's core looks like a hot pixel.
    constexpr double kCore = 2;
    const double distance = distance_from(place, at);
    if (distance > radius) return 0.0;
    return (distance < kCore ? plane(0, at.y, at.x)
                             : measure::without_spike(plane, at, around->noise)) -
           around->noise.level;
  };
  return NoisySpot{{box.corner, stack_of(box, light_at)}, std::sqrt(around->noise.variance)};
}

std::optional<CleanSpot> without_noise(NoisySpot noisy) {
  CleanSpot spot{std::move(noisy.patch)};
  const MutableStackView patch = spot.patch.samples.mutable_view();
  remove_offset_and_noise(patch, 0, noisy.deviation, Team(1));
  for (float& value : patch.samples()) value = std::max(value, 0.0F);
  spot.peak = std::ranges::max(patch.samples());
  if (spot.peak == 0) return std::nullopt;
  const Position centre = bright_centre(patch, spot.peak);
  cut_at_dark_ring(patch, centre);
  spot.centre = centre + Position{real(spot.patch.corner.y), real(spot.patch.corner.x)};
  return spot;
}

std::optional<CleanSpot> cleaned_spot(StackView plane, Position place, double gap,
                                      const measure::Noise& noise) {
  std::optional<NoisySpot> noisy = noisy_spot(plane, place, gap, noise);
  return noisy ? without_noise(std::move(*noisy)) : std::nullopt;
}

}  // namespace rldecon::psf
