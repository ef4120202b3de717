#include "src/verify/simulated_optics.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "src/verify/positions.hpp"
#include "src/verify/random.hpp"

namespace rldecon::verify {
namespace {

/// An outer lenslet's spot moves this far, in pixels, from one depth to the next, if there is room.
constexpr double kParallax = 2.5;
/// A field stop's image goes from open to closed over this many pixels.
constexpr double kStopEdge = 3;

// Each lenslet sits a little off the grid and passes its own share of the light. Away from the
// middle depth its spot blurs, and moves along the line from the array's centre.
std::vector<Tap> lenslet_spots(const Scene& scene, Shape shape, Index z) {
  const int side = scene.lenslets;
  const Point middle = middle_of(shape);
  const double half_depth = std::max(real(shape.depth - 1) / 2, 0.5);
  const double defocus = (real(z) - real(shape.depth - 1) / 2) / half_depth;
  Random random{scene.seed, kLenslets};
  // The spot's place, and the centre of its view.
  const auto position = [&](Index lenslet, Index centre, Index size) {
    const double pitch = real(size) / (side + 1);
    const double steps = real(lenslet) - (side - 1) / 2.0 + random.uniform(-0.08, 0.08);
    const double shift = defocus * std::min(kParallax * half_depth, pitch / 4);
    return std::pair{real(centre) + steps * (pitch + shift), real(centre) + steps * pitch};
  };
  std::vector<Tap> taps;
  double sum = 0;
  for_each_point({1, side, side}, [&](Point lenslet) {
    const auto [y, view_y] = position(lenslet.y, middle.y, shape.height);
    const auto [x, view_x] = position(lenslet.x, middle.x, shape.width);
    const double share = random.uniform(0.4, 1);
    const std::size_t first = taps.size();
    add_spot(taps, y, x, 1 + 0.6 * std::abs(defocus), share);
    for (Tap& tap : std::span(taps).subspan(first)) {
      tap.y_in_view = real(tap.y) - view_y;
      tap.x_in_view = real(tap.x) - view_x;
    }
    sum += share;
  });
  for (Tap& tap : taps) tap.value /= sum;
  return taps;
}

// The 3D PSF is a tilted hourglass that fades along the optical axis, more slowly on one side.
std::vector<Tap> defocused_spot(Shape shape, Index z) {
  const Point middle = middle_of(shape);
  const auto light = [&](Index plane) {
    const double widths = real(plane - middle.z) / (plane < middle.z ? 2.0 : 3.0);
    return widths * widths > kSpotReach * kSpotReach ? 0 : portable_exp(-widths * widths / 2);
  };
  double sum = 0;
  for (Index plane = 0; plane < shape.depth; ++plane) sum += light(plane);
  std::vector<Tap> taps;
  const double defocus = real(z - middle.z);
  if (light(z) > 0) {
    add_spot(taps, real(middle.y) + 0.2 * defocus, real(middle.x) - 0.1 * defocus,
             1.2 * std::sqrt(1 + defocus * defocus / 9), light(z) / sum);
  }
  return taps;
}

}  // namespace

void add_spot(std::vector<Tap>& taps, double y, double x, double sigma, double light) {
  const std::size_t first = taps.size();
  const double reach = kSpotReach * sigma;
  const auto half = static_cast<Index>(std::ceil(reach));
  double sum = 0;
  for (Index row = std::llround(y) - half; row <= std::llround(y) + half; ++row) {
    for (Index column = std::llround(x) - half; column <= std::llround(x) + half; ++column) {
      const double square =
          (real(row) - y) * (real(row) - y) + (real(column) - x) * (real(column) - x);
      if (square > reach * reach) continue;
      taps.push_back({row, column, portable_exp(-square / (2 * sigma * sigma))});
      sum += taps.back().value;
    }
  }
  for (std::size_t i = first; i < taps.size(); ++i) taps[i].value *= light / sum;
}

std::vector<Tap> psf_taps(const Scene& scene, Shape shape, Index z) {
  std::vector<Tap> taps =
      scene.model == Model::volume ? defocused_spot(shape, z) : lenslet_spots(scene, shape, z);
  // Taps wrap around the edges, so that a PSF too small for its spots still sums to 1.
  for (Tap& tap : taps) {
    tap.y = wrapped(tap.y, shape.height);
    tap.x = wrapped(tap.x, shape.width);
  }
  return taps;
}

double lenslet_pitch(const Scene& scene) {
  return std::sqrt(real(scene.volume.plane_size())) / (scene.lenslets + 1);
}

double through_stop(const Scene& scene, const Tap& source, const Tap& tap) {
  const Point middle = middle_of(scene.volume);
  const double from_centre = portable_hypot(real(source.y - middle.y) + tap.y_in_view,
                                            real(source.x - middle.x) + tap.x_in_view);
  const double radius = scene.field_stop * lenslet_pitch(scene);
  return std::clamp(0.5 + (radius - from_centre) / kStopEdge, 0.0, 1.0);
}

}  // namespace rldecon::verify
