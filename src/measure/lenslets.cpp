#include "src/measure/lenslets.hpp"

#include <cmath>
#include <utility>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon::measure {
namespace {

struct Spot {
  Position centre;
  double light = 0;
};

/// Clears the pixels above `floor` that are joined to `seed`, over gaps of up to a pixel.
Spot take_spot(MutableStackView image, Point seed, float floor) {
  Spot spot;
  std::vector<Point> open;
  const auto take = [&](Point at) {
    if (!lies_in(image.shape, at) || image(0, at.y, at.x) <= floor) return;
    const double value = std::exchange(image(0, at.y, at.x), 0.0F);
    spot = {{spot.centre.y + value * real(at.y), spot.centre.x + value * real(at.x)},
            spot.light + value};
    open.push_back(at);
  };
  for (take(seed); !open.empty();) {
    const Point at = open.back();
    open.pop_back();
    for_each_point({at - Point{0, 2, 2}, {1, 5, 5}}, take);
  }
  return {{spot.centre.y / spot.light, spot.centre.x / spot.light}, spot.light};
}

/// The spots of a plane, if they hold most of its light.
std::vector<Position> spots_of(StackView plane, Point origin) {
  // Binning gathers a ring or a noisy blur into one spot, and levels sharp and blurred ones.
  constexpr Index kBinsASide = 128;
  constexpr float kShareOfPeak = 0.03F;
  // The dimmest lenslet passes more than this of the brightest one's light.
  constexpr double kShareOfLight = 0.1;
  const Index bin =
      std::max<Index>(std::min(plane.shape.height, plane.shape.width) / kBinsASide, 1);
  Stack bins = binned(plane, bin);
  const std::span<const float> samples = bins.view().samples();
  const double light = sum_of(samples);
  const float floor = kShareOfPeak * std::max(std::ranges::max(samples), 0.0F);
  std::vector<Spot> spots;
  double brightest = 0;
  for_each_point({{}, bins.shape()}, [&](Point at) {
    if (bins.view()(0, at.y, at.x) <= floor) return;
    brightest =
        std::max(brightest, spots.emplace_back(take_spot(bins.mutable_view(), at, floor)).light);
  });
  std::vector<Position> centres;
  double held = 0;
  for (const Spot& spot : spots) {
    if (spot.light < kShareOfLight * brightest) continue;
    held += spot.light;
    centres.push_back({(spot.centre.y + 0.5) * real(bin) - 0.5 - real(origin.y),
                       (spot.centre.x + 0.5) * real(bin) - 0.5 - real(origin.x)});
  }
  return held > light / 2 ? centres : std::vector<Position>{};
}

/// The median distance to the nearest spot, if three quarters are within a quarter of it.
std::optional<double> even_pitch(const std::vector<Position>& spots) {
  // Two spots are a double helix's lobes, and hundreds a diffuser's speckles.
  constexpr std::size_t kMostSpots = 400;
  if (spots.size() < 3 || spots.size() > kMostSpots) return std::nullopt;
  std::vector<float> gaps;
  for (const Position& spot : spots) {
    double gap = INFINITY;
    for (const Position& other : spots) {
      if (&other != &spot) gap = std::min(gap, std::hypot(other.y - spot.y, other.x - spot.x));
    }
    gaps.push_back(static_cast<float>(gap));
  }
  const float pitch = quantile(gaps, 0.5);
  const Index even =
      std::ranges::count_if(gaps, [&](float gap) { return std::abs(gap - pitch) <= pitch / 4; });
  return 4 * even >= 3 * std::ssize(gaps) ? std::optional(pitch) : std::nullopt;
}

}  // namespace

std::optional<Lenslets> find_lenslets(StackView psf, Point origin) {
  const Index depth = psf.shape.depth;
  for (Index i = 0; i < depth; ++i) {
    const Index z = depth / 2 + (i % 2 == 0 ? i / 2 : -(i + 1) / 2);
    const std::vector<Position> spots =
        spots_of({psf.plane(z).data(), {1, psf.shape.height, psf.shape.width}}, origin);
    if (const std::optional<double> pitch = even_pitch(spots)) return Lenslets{spots, *pitch};
  }
  return std::nullopt;
}

}  // namespace rldecon::measure
