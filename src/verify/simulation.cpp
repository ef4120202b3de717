#include "src/verify/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/base/stack_checks.hpp"
#include "src/verify/positions.hpp"
#include "src/verify/random.hpp"

namespace rldecon::verify {
namespace {

/// Each purpose gets its own random stream from the same seed.
enum Purpose : std::uint8_t { kLenslets, kBeads, kFiring, kFrameNoise, kPsfNoise };

/// A spot is cut off this many widths from its centre, where it has fallen to 1% of its peak.
constexpr double kSpotReach = 3;
/// The specimen's radius over the lenslet pitch: 230 px for three lenslets on 2048 px.
constexpr double kDiscOverPitch = 0.45;
/// An outer lenslet's spot moves this far, in pixels, from one depth to the next, if there is room.
constexpr double kParallax = 2.5;
/// By default, the beads are sparse enough to resolve, and few enough to convolve directly at any
/// size.
constexpr double kVoxelsPerBead = 300;
constexpr double kMostBeads = 400;
/// These values imitate a calcium indicator filmed at about 20 frames a second.
constexpr double kRestingActivity = 0.3;
constexpr double kFiringChance = 0.04;
constexpr double kDecayPerFrame = 0.8;
constexpr int kFlashFrames = 30;

double real(Index value) { return static_cast<double>(value); }
std::uint64_t unsigned_of(Index value) { return static_cast<std::uint64_t>(value); }

void check_scene(const Scene& scene, Shape psf) {
  for (const Shape shape : {scene.volume, psf}) {
    require(std::min({shape.depth, shape.height, shape.width}) >= 1,
            "cannot simulate the shape " + to_string(shape) + ": it is empty");
  }
  require(scene.model != Model::light_field || psf.depth == scene.volume.depth,
          "a light-field PSF has a plane for each of the " + std::to_string(scene.volume.depth) +
              " depths, and " + to_string(psf) + " does not");
  const bool in_range = scene.lenslets >= 1 && scene.frames >= 1 && scene.beads >= 0 &&
                        scene.bead_sigma > 0 && scene.photons >= 0 && scene.background >= 0;
  require(
      in_range && std::isfinite(scene.bead_sigma + scene.photons + scene.background),
      "a scene needs a lenslet, a frame, a positive bead width, and finite counts of 0 or more");
}

/// One non-zero pixel of a plane.
struct Tap {
  Index y;
  Index x;
  double value;
};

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

// Each lenslet sits a little off the grid and passes its own share of the light. Away from the
// middle depth its spot blurs, and moves along the line from the array's centre.
std::vector<Tap> lenslet_spots(const Scene& scene, Shape shape, Index z) {
  const int side = scene.lenslets;
  const Point middle = middle_of(shape);
  const double half_depth = std::max(real(shape.depth - 1) / 2, 0.5);
  const double defocus = (real(z) - real(shape.depth - 1) / 2) / half_depth;
  Random random{scene.seed, kLenslets};
  const auto position = [&](Index lenslet, Index centre, Index size) {
    const double pitch = real(size) / (side + 1);
    const double steps = real(lenslet) - (side - 1) / 2.0 + random.uniform(-0.08, 0.08);
    return real(centre) + steps * (pitch + defocus * std::min(kParallax * half_depth, pitch / 4));
  };
  std::vector<Tap> taps;
  double sum = 0;
  for_each_point({1, side, side}, [&](Point lenslet) {
    const double y = position(lenslet.y, middle.y, shape.height);
    const double x = position(lenslet.x, middle.x, shape.width);
    const double share = random.uniform(0.4, 1);
    add_spot(taps, y, x, 1 + 0.6 * std::abs(defocus), share);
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

std::vector<Tap> psf_taps(const Scene& scene, Shape shape, Index z) {
  std::vector<Tap> taps =
      scene.model == Model::volume ? defocused_spot(shape, z) : lenslet_spots(scene, shape, z);
  // Taps wrap around the edges, so that a PSF too small for its spots still sums to 1.
  for (Tap& tap : taps) {
    tap = {wrapped(tap.y, shape.height), wrapped(tap.x, shape.width), tap.value};
  }
  return taps;
}

std::vector<Tap> specimen_taps(const Simulation& simulation, const Scene& scene, Index z,
                               int time) {
  std::vector<Tap> taps;
  for (std::size_t i = 0; i < simulation.beads().size(); ++i) {
    const Point centre = simulation.beads()[i].centre;
    if (centre.z != z) continue;
    add_spot(taps, real(centre.y), real(centre.x), scene.bead_sigma,
             simulation.beads()[i].photons * simulation.activity(i, time));
  }
  std::erase_if(taps, [&](const Tap& tap) { return !contains(scene.volume, {z, tap.y, tap.x}); });
  return taps;
}

/// Serves planes that are dark but for their taps.
PlaneSource drawn(Shape shape, std::string name, std::function<std::vector<Tap>(Index z)> taps_of) {
  const auto read = [shape, taps_of = std::move(taps_of)](Index z, std::span<float> plane) {
    std::ranges::fill(plane, 0.0F);
    for (const Tap& tap : taps_of(z))
      plane[tap.y * shape.width + tap.x] += static_cast<float>(tap.value);
  };
  return {shape, read, std::move(name)};
}

}  // namespace

Simulation::Simulation(const Scene& scene)
    : scene_(scene), psf_shape_(scene.psf_shape.value_or(scene.volume)) {
  check_scene(scene_, psf_shape_);
  if (scene_.model == Model::volume) scene_.fill_frame = true;
  place_beads();
}

Shape Simulation::frame_shape() const {
  const Shape volume = scene_.volume;
  return {scene_.model == Model::volume ? volume.depth : 1, volume.height, volume.width};
}

Disc Simulation::disc() const {
  const Point middle = middle_of(scene_.volume);
  const double pitch = std::sqrt(real(scene_.volume.plane_size())) / (scene_.lenslets + 1);
  const double one_bead = std::ceil(kSpotReach * scene_.bead_sigma);
  return {real(middle.y), real(middle.x), std::max(std::round(kDiscOverPitch * pitch), one_bead)};
}

void Simulation::place_beads() {
  const Shape volume = scene_.volume;
  const double radius = disc().radius;
  const double area =
      scene_.fill_frame ? real(volume.plane_size()) : std::numbers::pi * radius * radius;
  const double suited = std::clamp(area * real(volume.depth) / kVoxelsPerBead, 3.0, kMostBeads);
  const int count = scene_.beads > 0 ? scene_.beads : static_cast<int>(suited);

  const auto room = static_cast<Index>(radius - kSpotReach * scene_.bead_sigma);
  Random random{scene_.seed, kBeads};
  while (std::ssize(beads_) < count) {
    Point centre = point_in(volume, random.below(volume.size()));
    if (!scene_.fill_frame) {
      const Index dy = random.below(2 * room + 1) - room;
      const Index dx = random.below(2 * room + 1) - room;
      centre = {centre.z, volume.height / 2 + dy, volume.width / 2 + dx};
      if (dy * dy + dx * dx > room * room || !contains(volume, centre)) continue;
    }
    const double photons = scene_.photons * random.uniform(0.4, 1);
    const auto sure_firing = static_cast<int>(1 + random.below(std::max(scene_.frames - 1, 1)));
    beads_.push_back({centre, photons, sure_firing, beads_.size() % 3 == 2});
  }
}

double Simulation::activity(std::size_t bead, int time) const {
  if (scene_.frames == 1) return 1;
  const Bead& cell = beads_[bead];
  double flash = 0;
  for (int then = std::max(time - kFlashFrames, 0); then <= time; ++then) {
    const bool may_fire = !cell.dark_at_rest || then > cell.sure_firing;
    Random random{scene_.seed, kFiring, bead, unsigned_of(then)};
    const bool fires = then == cell.sure_firing || (may_fire && random.uniform() < kFiringChance);
    flash = fires ? 1 : flash * kDecayPerFrame;
  }
  const double rest = cell.dark_at_rest ? 0 : kRestingActivity;
  return rest + (1 - rest) * flash;
}

PlaneSource Simulation::psf() const {
  return drawn(psf_shape_, "the simulated PSF",
               [scene = scene_, shape = psf_shape_](Index z) { return psf_taps(scene, shape, z); });
}

PlaneSource Simulation::raw_psf() const {
  constexpr double kOffset = 100;
  constexpr double kReadNoise = 2.5;
  // The brightest pixel of the stack, above the offset.
  constexpr double kPeak = 2200;
  const PlaneSource exact = psf();
  std::vector<float> scratch(psf_shape_.plane_size());
  float brightest = 0;
  for (Index z = 0; z < psf_shape_.depth; ++z) {
    exact.read(z, scratch);
    brightest = std::max(brightest, std::ranges::max(scratch));
  }
  const auto read = [=, seed = scene_.seed](Index z, std::span<float> plane) {
    exact.read(z, plane);
    Random random{seed, kPsfNoise, unsigned_of(z)};
    for (float& pixel : plane) {
      const double photons = random.poisson(pixel * kPeak / brightest);
      const double counts = kOffset + photons + kReadNoise * random.normal();
      pixel = static_cast<float>(std::max(std::round(counts), 0.0));
    }
  };
  return {psf_shape_, read, "the simulated raw PSF"};
}

PlaneSource Simulation::specimen(int time) const {
  return drawn(scene_.volume, "the simulated specimen",
               [*this, time](Index z) { return specimen_taps(*this, scene_, z, time); });
}

PlaneSource Simulation::labels(const Box& box) const {
  const auto read = [*this, box](Index z, std::span<float> plane) {
    std::ranges::fill(plane, 0.0F);
    const double radius = 2 * scene_.bead_sigma;
    const auto reach = static_cast<Index>(radius);
    for (std::size_t i = 0; i < beads_.size(); ++i) {
      const Point centre = beads_[i].centre;
      for (Index dy = -reach; dy <= reach && centre.z == box.corner.z + z; ++dy) {
        for (Index dx = -reach; dx <= reach; ++dx) {
          const Point at{z, centre.y + dy - box.corner.y, centre.x + dx - box.corner.x};
          if (!contains(box.shape, at) || std::hypot(real(dy), real(dx)) > radius) continue;
          plane[at.y * box.shape.width + at.x] = static_cast<float>(i + 1);
        }
      }
    }
  };
  return {box.shape, read, "the simulated labels"};
}

Stack Simulation::frame(int time) const {
  const Shape shape = frame_shape();
  Stack frame(shape);
  const MutableStackView pixels = frame.mutable_view();
  const Point origin = middle_of(psf_shape_);
  const bool wraps = psf_shape_ == scene_.volume;
  const auto convolve = [&](const std::vector<Tap>& sources, const std::vector<Tap>& kernel,
                            Index z) {
    for (const Tap& source : sources) {
      for (const Tap& tap : kernel) {
        Point at{z, source.y + tap.y - origin.y, source.x + tap.x - origin.x};
        if (wraps) at = wrapped(at, shape);
        if (!contains(shape, at)) continue;
        pixels(at.z, at.y, at.x) += static_cast<float>(source.value * tap.value);
      }
    }
  };
  std::vector<std::vector<Tap>> kernels(psf_shape_.depth);
  for (Index z = 0; z < psf_shape_.depth; ++z) kernels[z] = psf_taps(scene_, psf_shape_, z);
  for (Index z = 0; z < scene_.volume.depth; ++z) {
    const std::vector<Tap> sources = specimen_taps(*this, scene_, z, time);
    if (scene_.model == Model::light_field) {
      convolve(sources, kernels[z], 0);
      continue;
    }
    for (Index k = 0; k < psf_shape_.depth; ++k) convolve(sources, kernels[k], z + k - origin.z);
  }

  Random random{scene_.seed, kFrameNoise, unsigned_of(time)};
  for (float& pixel : pixels.samples()) {
    const double mean = pixel + scene_.background;
    pixel = static_cast<float>(scene_.noise ? random.poisson(mean) : mean);
  }
  return frame;
}

}  // namespace rldecon::verify
