#pragma once

#include <optional>
#include <vector>

#include "src/measure/lenslets.hpp"
#include "src/measure/noise.hpp"

// Follows the spots of a bead scan through its planes.
namespace rldecon::psf {

struct LensletTracks {
  /// The sharpest plane. A track's `spot` is its place there, and `shift` its move in one plane.
  Index focus = 0;
  std::vector<measure::Lenslet> tracks;
  /// Where lenslets that the pupil's rim cuts may have spots too faint to follow.
  std::vector<measure::Lenslet> guesses;
  /// Faint spots elsewhere, which may be dust.
  std::vector<measure::Lenslet> specks;
  /// The spots' spacing and width in that plane, in pixels.
  double pitch = 0;
  double width = 0;
  /// By what share the spacing grows from one plane to the next.
  double expansion = 0;
  /// The scan, with its hot pixels filled in.
  PlaneSource planes;
  measure::Noise noise;
};

/// Nothing unless the spots move apart with depth, in proportion to their distances, as those of
/// one bead behind lenslets do. Separate beads keep their distances, even if they lean.
/// `is_light_field` leaves out that test. Throws InputError for several beads behind lenslets.
std::optional<LensletTracks> track_lenslets(const PlaneSource& scan, bool is_light_field);

}  // namespace rldecon::psf
