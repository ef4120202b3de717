#pragma once

#include <vector>

#include "src/measure/planes.hpp"
#include "src/psf/diffraction.hpp"

// The PSF of a Fourier light-field microscope. A Fourier lens images the objective's pupil onto an
// array of lenslets, and the camera lies in their focal plane. Lengths are in micrometres.
namespace rldecon::psf {

enum class Aperture { round, square, hexagonal };

struct LensletArray {
  /// The lenslets' centres, from the optical axis, along the camera's y and x.
  std::vector<measure::Position> places;
  double pitch = 0;
  Aperture aperture = Aperture::round;
  /// An aperture's diameter, or its width from side to side.
  double size = 0;
  /// How far the apertures are turned from x towards y, in radians.
  double angle = 0;
  double focal_length = 0;
};

struct LightFieldMicroscope {
  Objective lens;
  double emission = 0;
  /// Of the objective with its tube lens.
  double magnification = 0;
  /// Its focal length.
  double fourier_lens = 0;
  LensletArray array;
  double camera_pixel = 0;

  /// The objective's pupil has this radius at the lenslets.
  [[nodiscard]] double pupil_radius() const {
    return lens.usable_na() * fourier_lens / magnification;
  }
  /// From the sample to the camera.
  [[nodiscard]] double total_magnification() const {
    return magnification * array.focal_length / fourier_lens;
  }
};

struct LightFieldPsf {
  /// They add up to 1. The optical axis passes through the middle pixel.
  PlaneSource planes;
  /// The lenslets that are lit, and how many of them lie off the camera.
  Index lenslets = 0;
  Index off_camera = 0;
  /// The share of those lenslets' light that the PSF holds.
  double light_held = 0;
};

/// Has a plane of the size of `frame` for each of `depths`, which are measured from the focal
/// plane, away from the objective. Throws InputError if computing it would take minutes.
LightFieldPsf light_field_psf(const LightFieldMicroscope& microscope, Shape frame,
                              std::span<const double> depths, const PolledTeam& team);

}  // namespace rldecon::psf
