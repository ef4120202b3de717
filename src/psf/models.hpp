#pragma once

#include <optional>

#include "src/psf/diffraction.hpp"
#include "src/psf/spot.hpp"

// PSFs from theory. Light is integrated over each pixel, and a plane is one setting of the focus.
// Lengths are in micrometres.
namespace rldecon::psf {

struct Microscope {
  Objective lens;
  double emission = 0;
  /// The excitation wavelength, and the pinhole's diameter in Airy units. Only a confocal
  /// microscope uses them.
  std::optional<double> excitation;
  double pinhole = 1;
  /// The full width at half maximum of a light sheet.
  std::optional<double> sheet;
  /// Whether each plane is nearer to the coverslip than the one before.
  bool flip_z = false;
};

struct Sampling {
  Lengths voxel{};
  /// With `exact`, the PSF has this shape. Otherwise this is a limit, and the PSF is no larger than
  /// it needs to be.
  Shape largest;
  bool exact = false;
  PolledTeam team;
};

struct ModelPsf {
  /// The PSF sums to 1, and is brightest in its middle.
  Stack samples;
  /// The fraction of the light in the PSF's planes that falls within its height and width.
  double light_held = 0;
};

/// The diameter of the first dark ring.
inline double airy_unit(double wavelength, double na) { return 1.22 * wavelength / na; }

/// Throws InputError if computing the PSF would take minutes.
ModelPsf microscope_psf(const Microscope& microscope, const Sampling& sampling);
ModelPsf gaussian_psf(const Lengths& fwhm, const Sampling& sampling);

}  // namespace rldecon::psf
