#include "src/verify/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "src/base/stack_checks.hpp"
#include "src/verify/positions.hpp"
#include "src/verify/random.hpp"
#include "src/verify/simulated_optics.hpp"

namespace rldecon::verify {
namespace {

/// The specimen's radius over the lenslet pitch: 230 px for three lenslets on 2048 px.
constexpr double kDiscOverPitch = 0.45;
/// By default, the beads are sparse enough to resolve, and few enough to convolve directly at any
/// size.
constexpr double kVoxelsPerBead = 300;
constexpr double kMostBeads = 400;
/// These values imitate a calcium indicator filmed at about 20 frames a second.
constexpr double kRestingActivity = 0.3;
constexpr double kFiringChance = 0.04;
constexpr double kDecayPerFrame = 0.8;
constexpr int kFlashFrames = 30;
/// Diffuse light varies by up to half its mean, over about this many voxels along z, y and x.
constexpr Shape kTextureCell{3, 8, 8};
/// The haze's Gaussian width, over the frame's side.
constexpr double kHazeWidth = 0.4;

std::uint64_t unsigned_of(Index value) { return static_cast<std::uint64_t>(value); }

std::uint64_t stream(const Scene& scene, Purpose purpose) {
  return unsigned_of(scene.channel) * kPurposes + purpose;
}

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
  const Sensor& sensor = scene.sensor;
  for (const double value : {scene.field_stop, scene.diffuse, scene.haze, scene.skew, sensor.offset,
                             sensor.read_noise}) {
    require(std::isfinite(value) && value >= 0,
            "a scene's field stop, diffuse light, haze, skew, offset and read noise must be finite "
            "and 0 or more");
  }
  require(std::isfinite(sensor.gain) && sensor.gain > 0, "a camera's gain must be above 0");
  require(scene.field_stop == 0 || scene.model == Model::light_field,
          "only a light field has a field stop");
  require(scene.skew == 0 || scene.model == Model::volume, "only a z-stack has a skew");
  require(std::round(scene.skew * real(scene.volume.depth - 1)) < real(scene.volume.width),
          "the skew leaves nothing of a stack of " + to_string(scene.volume));
}

/// Value noise about 1: random numbers on a coarse lattice, interpolated linearly.
double texture(const Scene& scene, Point at) {
  const Shape cell = kTextureCell;
  const Point within = wrapped(at, cell);
  const Point first = moved(at, negated(within));
  double sum = 0;
  for_each_point({2, 2, 2}, [&](Point corner) {
    const Point node =
        moved(first, {corner.z * cell.depth, corner.y * cell.height, corner.x * cell.width});
    const Index weight = (cell.depth - std::abs(node.z - at.z)) *
                         (cell.height - std::abs(node.y - at.y)) *
                         (cell.width - std::abs(node.x - at.x));
    Random random{scene.seed, stream(scene, kTexture), unsigned_of(node.z), unsigned_of(node.y),
                  unsigned_of(node.x)};
    sum += real(weight) * random.uniform(0.5, 1.5);
  });
  return sum / real(cell.size());
}

/// The diffuse light reaches `margin` past the volume's sides.
std::vector<Tap> specimen_taps(const Simulation& simulation, const Scene& scene, Index z, int time,
                               Point margin = {}) {
  std::vector<Tap> taps;
  for (std::size_t i = 0; i < simulation.beads().size(); ++i) {
    const Point centre = simulation.beads()[i].centre;
    if (centre.z != z) continue;
    add_spot(taps, real(centre.y), real(centre.x), scene.bead_sigma,
             simulation.beads()[i].photons * simulation.activity(i, time));
  }
  std::erase_if(taps, [&](const Tap& tap) { return !contains(scene.volume, {z, tap.y, tap.x}); });
  if (scene.diffuse == 0) return taps;
  const Disc disc = simulation.disc();
  for (Index y = -margin.y; y < scene.volume.height + margin.y; ++y) {
    for (Index x = -margin.x; x < scene.volume.width + margin.x; ++x) {
      if (!scene.fill_frame && portable_hypot(real(y) - disc.y, real(x) - disc.x) > disc.radius)
        continue;
      taps.push_back({y, x, scene.diffuse * texture(scene, {z, y, x})});
    }
  }
  return taps;
}

double haze_at(const Scene& scene, Point at) {
  if (scene.haze == 0) return 0;
  const Point middle = middle_of(scene.volume);
  const double y = real(at.y - middle.y) / (kHazeWidth * real(scene.volume.height));
  const double x = real(at.x - middle.x) / (kHazeWidth * real(scene.volume.width));
  return scene.haze * portable_exp(-(y * y + x * x) / 2);
}

bool in_wedge(const Scene& scene, Point at) {
  const auto shift = [&](Index z) { return std::llround(scene.skew * real(z)); };
  const Index recorded = at.x - shift(at.z);
  return recorded < 0 || recorded >= scene.volume.width - shift(scene.volume.depth - 1);
}

/// A noisy reading of `light`, in whole counts.
double reading(const Sensor& sensor, double light, Random& random) {
  double counts = sensor.offset + sensor.gain * random.poisson(light / sensor.gain);
  if (sensor.read_noise > 0) counts += sensor.read_noise * random.normal();
  return std::max(std::round(counts), 0.0);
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
  const double pitch = lenslet_pitch(scene_);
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
  Random random{scene_.seed, stream(scene_, kBeads)};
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
    Random random{scene_.seed, stream(scene_, kFiring), bead, unsigned_of(then)};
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
  constexpr Sensor kTypical{.offset = 100, .read_noise = 2.5};
  const Sensor sensor = scene_.sensor == Sensor{} ? kTypical : scene_.sensor;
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
      pixel = static_cast<float>(reading(sensor, pixel * kPeak / brightest, random));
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

Stack Simulation::image(int time) const {
  const Shape shape = frame_shape();
  Stack frame(shape);
  const MutableStackView pixels = frame.mutable_view();
  const Point origin = middle_of(psf_shape_);
  const bool wraps = psf_shape_ == scene_.volume;
  const bool goes_on = scene_.model == Model::volume && scene_.diffuse > 0 && !wraps;
  const Point margin = goes_on ? origin : Point{};
  const auto convolve = [&](const std::vector<Tap>& sources, const std::vector<Tap>& kernel,
                            Index z) {
    if (!wraps && (z < 0 || z >= shape.depth)) return;
    for (const Tap& source : sources) {
      for (const Tap& tap : kernel) {
        Point at{z, source.y + tap.y - origin.y, source.x + tap.x - origin.x};
        if (wraps) at = wrapped(at, shape);
        if (!contains(shape, at)) continue;
        const double passed = scene_.field_stop > 0 ? through_stop(scene_, source, tap) : 1;
        pixels(at.z, at.y, at.x) += static_cast<float>(source.value * tap.value * passed);
      }
    }
  };
  std::vector<std::vector<Tap>> kernels(psf_shape_.depth);
  for (Index z = 0; z < psf_shape_.depth; ++z) kernels[z] = psf_taps(scene_, psf_shape_, z);
  for (Index z = -margin.z; z < scene_.volume.depth + margin.z; ++z) {
    const std::vector<Tap> sources = specimen_taps(*this, scene_, z, time, margin);
    if (scene_.model == Model::light_field) {
      convolve(sources, kernels[z], 0);
      continue;
    }
    for (Index k = 0; k < psf_shape_.depth; ++k) convolve(sources, kernels[k], z + k - origin.z);
  }
  return frame;
}

Stack Simulation::frame(int time) const {
  Stack frame = image(time);
  const MutableStackView pixels = frame.mutable_view();
  Random random{scene_.seed, stream(scene_, kFrameNoise), unsigned_of(time)};
  for_each_point(frame.shape(), [&](Point at) {
    float& pixel = pixels(at.z, at.y, at.x);
    const double light = pixel + scene_.background + haze_at(scene_, at);
    const double counts =
        scene_.noise ? reading(scene_.sensor, light, random) : scene_.sensor.offset + light;
    pixel = in_wedge(scene_, at) ? 0 : static_cast<float>(counts);
  });
  return frame;
}

}  // namespace rldecon::verify
