#pragma once

#include <optional>

#include "rldecon/stack.hpp"

// What kind of PSF an image is, and where its light lies.
namespace rldecon::measure {

/// The bounding box of the samples whose magnitude is above `floor`, or that are NaN.
std::optional<Box> box_above(StackView stack, float floor);

/// The centre of the light in the samples above `floor`, to the nearest sample.
Point centroid_above(StackView image, float floor);

/// Serves `psf` as NumPy's roll would leave it.
PlaneSource rolled(PlaneSource psf, Point shift);

/// Whether a spot lies on the first pixel of a plane and goes on at the far ends of its row and
/// column, as after a roll for a Fourier transform.
bool has_spot_on_corner(StackView plane, float peak);

/// A plane of a PSF that may be raw, less all that may be offset, glow or noise.
Stack spots_alone(StackView plane);

struct PsfForm {
  /// Of the brightest plane.
  bool has_one_spot = false;
  bool has_lenslets = false;
  /// The peak of the brighter end plane over that of the brightest, once it is rolled.
  double ends = 1;
  /// What brings it back from its corner, or 0.
  Point roll;
  /// How unlike a lone spot's widths along y and x are, as the logarithm of their ratio.
  double lateral_asymmetry = 0;
};

/// Looks at a PSF that may be raw. Of a large one it reads only some planes.
PsfForm form_of(const PlaneSource& psf);

}  // namespace rldecon::measure
