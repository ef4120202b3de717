#pragma once

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// Where new voxels lie, in the coordinates of the old ones.
struct Grid {
  Shape shape;
  /// The centre of the first.
  Lengths first{};
  Lengths step{1, 1, 1};
};

/// Each new voxel gets the light that falls within it, by interpolating the running sum along each
/// axis. Beyond `source` there is none. A sharp edge rings, so values may be negative.
Stack resampled(StackView source, const Grid& grid);

}  // namespace rldecon::psf
