#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

namespace rldecon::verify {

/// A camera, in counts. The default one counts photons.
struct Sensor {
  double offset = 0;
  /// Counts for each electron. Light is always given in counts, so this changes only the noise.
  double gain = 1;
  double read_noise = 0;

  bool operator==(const Sensor&) const = default;
};

/// What to simulate. The same scene gives the same bits on every machine.
struct Scene {
  /// The specimen's shape. A light-field frame has the size of one plane, and a z-stack has the
  /// whole shape.
  Shape volume{11, 128, 128};
  Model model = Model::light_field;
  /// If this is unset, the PSF has the shape `volume`, and light wraps around the frame's edges.
  /// With any other shape, light that leaves the frame is lost. A light-field PSF has the volume's
  /// depth.
  std::optional<Shape> psf_shape;
  std::uint64_t seed = 1;
  /// The number of lenslets along each side of a square array.
  int lenslets = 3;
  /// The number of beads. With 0, a number is chosen to suit the volume's size.
  int beads = 0;
  /// A bead's Gaussian width, in pixels.
  double bead_sigma = 1;
  /// Scatters the beads up to the frame's edges, not just behind one lenslet. The beads of a
  /// z-stack always fill the frame.
  bool fill_frame = false;
  /// The light of the brightest bead, in camera counts.
  double photons = 2e5;
  /// Counts added to every pixel before the noise.
  double background = 10;
  /// Whether to add shot noise and read noise.
  bool noise = true;
  /// With more than one frame, the beads are cells that flash. Every third cell is dark at rest.
  int frames = 1;
  /// The radius at which each view of a light field is cut, over the lenslet pitch. 0 for no stop.
  double field_stop = 0;
  /// The mean counts in a voxel of smooth, steady light among the beads: neuropil, or in a z-stack
  /// tissue that goes on past its faces.
  double diffuse = 0;
  /// The peak, in counts, of a broad glow about the frame's centre that is not the specimen's.
  double haze = 0;
  /// The whole or partial pixels along x by which deskewing has moved each plane of a z-stack from
  /// the one before. The two wedges that were never recorded are 0.
  double skew = 0;
  Sensor sensor{};
  /// Another channel has the same optics, and its own specimen and noise.
  int channel = 0;
};

struct Bead {
  Point centre;
  /// The bead's light at full activity.
  double photons = 0;
  /// The first frame of a recording in which it is sure to fire.
  int sure_firing = 0;
  bool dark_at_rest = false;
};

/// A PSF, a specimen and the frames that they make, by direct convolution: no transform is
/// involved. Planes are made on demand. A PlaneSource holds its own copy of the simulation.
class Simulation {
 public:
  /// Throws InputError.
  explicit Simulation(const Scene& scene);

  [[nodiscard]] Shape frame_shape() const;
  /// The PSF is sparse and asymmetric, with its origin in the middle. Each kernel sums to 1.
  [[nodiscard]] PlaneSource psf() const;
  /// The PSF as a camera records it: in whole counts, with an offset, shot noise and read noise.
  /// The camera is the scene's, unless that counts photons.
  [[nodiscard]] PlaneSource raw_psf() const;
  /// The true specimen, in camera counts.
  [[nodiscard]] PlaneSource specimen(int time = 0) const;
  [[nodiscard]] Stack frame(int time = 0) const;

  /// Labels for the part of the specimen in `box`. Beads are numbered from 1, and each label covers
  /// the pixels within two widths of its bead's centre.
  [[nodiscard]] PlaneSource labels(const Box& box) const;

  /// A disc that contains the whole specimen, unless the specimen fills the frame.
  [[nodiscard]] Disc disc() const;
  [[nodiscard]] const std::vector<Bead>& beads() const { return beads_; }
  /// The fraction of its photons that a bead gives off in a frame.
  [[nodiscard]] double activity(std::size_t bead, int time) const;

 private:
  void place_beads();
  /// The specimen's light in the frame, without noise.
  [[nodiscard]] Stack image(int time) const;

  Scene scene_;
  Shape psf_shape_;
  std::vector<Bead> beads_;
};

}  // namespace rldecon::verify
