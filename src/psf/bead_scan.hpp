#pragma once

#include "src/psf/patches.hpp"

// A light field's PSF, from the scan of one bead through the depths.
namespace rldecon::psf {

struct LensletTracks;

struct ScannedPsf {
  /// The spots stay where they are. Every plane has the same light, which undoes bleaching.
  PlaneSource planes;
  Index lenslets = 0;
  /// The planes in which no spot stands out, and those in which one reaches the saturation.
  std::vector<Index> dark_planes;
  std::vector<Index> clipped_planes;
};

/// The PSF has the middle `shape` of the scan.
ScannedPsf scanned_psf(const LensletTracks& scan, Shape shape, std::optional<float> saturation);

}  // namespace rldecon::psf
