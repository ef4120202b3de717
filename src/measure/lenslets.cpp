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

/// The centre of the spot near `place`, from its own pixels.
Position refined(StackView plane, Position place, Index reach) {
  const Box window{{0, std::llround(place.y) - reach, std::llround(place.x) - reach},
                   {1, 2 * reach + 1, 2 * reach + 1}};
  const auto light = [&](Point at) { return lies_in(plane.shape, at) ? plane(0, at.y, at.x) : 0; };
  const auto centre = centroid_of(window, light);
  return centre ? Position{(*centre)[1], (*centre)[2]} : place;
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
    const Position place = refined(plane, unbinned(spot.centre, bin), bin + 3);
    centres.push_back(place - Position{real(origin.y), real(origin.x)});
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
      if (&other != &spot) gap = std::min(gap, (other - spot).length());
    }
    gaps.push_back(static_cast<float>(gap));
  }
  const float pitch = quantile(gaps, 0.5);
  const Index even =
      std::ranges::count_if(gaps, [&](float gap) { return std::abs(gap - pitch) <= pitch / 4; });
  return 4 * even >= 3 * std::ssize(gaps) ? std::optional(pitch) : std::nullopt;
}

/// Whether most of a plane's light lies close to the spots, as that of a diffuser's loops does not.
bool are_compact(StackView plane, Point origin, const std::vector<Position>& spots, double pitch) {
  const Index reach = std::llround(pitch / 5);
  double near = 0;
  for (const Position& spot : spots) {
    const Point centre = origin + Point{0, std::llround(spot.y), std::llround(spot.x)};
    for_each_point({{0, centre.y - reach, centre.x - reach}, {1, 2 * reach + 1, 2 * reach + 1}},
                   [&](Point at) { near += lies_in(plane.shape, at) ? plane(0, at.y, at.x) : 0; });
  }
  return near > 0.6 * sum_of(plane.samples());
}

/// Follows a spot outward from plane `start`, and fits a line to its places.
Lenslet follow(Position spot, const std::vector<std::vector<Position>>& planes,
               const std::vector<double>& depths, Index start, double pitch) {
  double count = 1;
  double depth = depths[start];
  double squares = depth * depth;
  Position sum = spot;
  Position moment = spot * depth;
  for (const Index step : {-1, 1}) {
    Position last = spot;
    for (Index z = start + step; z >= 0 && z < std::ssize(planes); z += step) {
      const auto distance = [&](Position other) { return (other - last).length(); };
      const auto nearest = std::ranges::min_element(planes[z], {}, distance);
      if (nearest == planes[z].end() || distance(*nearest) > pitch / 3) continue;
      last = *nearest;
      ++count;
      depth += depths[z];
      squares += depths[z] * depths[z];
      sum = sum + last;
      moment = moment + last * depths[z];
    }
  }
  if (count == 1) return {spot};
  const Position slope = (moment * count - sum * depth) * (1 / (count * squares - depth * depth));
  return {(sum - slope * depth) * (1 / count), slope};
}

}  // namespace

double Lenslets::parallax() const {
  double most = 0;
  for (const Lenslet& view : views) most = std::max(most, view.shift.length());
  return most;
}

Position Lenslets::centre() const {
  Position sum;
  for (const Lenslet& view : views) sum = sum + view.spot;
  return sum * (1 / real(std::ssize(views)));
}

std::optional<Lenslets> find_lenslets(StackView psf, Point origin,
                                      const std::vector<double>& depths) {
  const Index depth = psf.shape.depth;
  const auto plane = [&](Index z) -> StackView {
    return {psf.plane(z).data(), {1, psf.shape.height, psf.shape.width}};
  };
  std::vector<std::vector<Position>> planes;
  for (Index z = 0; z < depth; ++z) planes.push_back(spots_of(plane(z), origin));
  for (Index i = 0; i < depth; ++i) {
    const Index z = depth / 2 + (i % 2 == 0 ? i / 2 : -(i + 1) / 2);
    const std::optional<double> pitch = even_pitch(planes[z]);
    if (!pitch || !are_compact(plane(z), origin, planes[z], *pitch)) continue;
    Lenslets lenslets{.pitch = *pitch};
    for (const Position& spot : planes[z])
      lenslets.views.push_back(follow(spot, planes, depths, z, *pitch));
    return lenslets;
  }
  return std::nullopt;
}

}  // namespace rldecon::measure
