#pragma once

#include <span>

#include "src/job/choosing/samples.hpp"
#include "src/measure/offset.hpp"

namespace rldecon::job {

/// A frame less its offset and haze, with its noise.
struct FrameLight {
  Stack light;
  Stack haze;
  /// Of a pixel without light, and what each count of light adds to that.
  double variance = 0;
  double gain = 1;
};

/// Solves a binned frame with a few planes of the PSF, in discs about `centre`. Returns the place
/// among the rising `radii` of the first that leaves no more light unexplained than any other.
std::size_t first_radius_that_explains(const FrameLight& frame, const PsfSample& psf,
                                       measure::Position centre, std::span<const double> radii);

}  // namespace rldecon::job
