#pragma once

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// Where new voxels lie, in the coordinates of the old ones.
struct Grid {
  Shape shape;
  /// The centre of the first new voxel.
  Lengths first{};
  Lengths step{1, 1, 1};
};

/// Gives each new voxel the light that falls within it, by interpolating the running sum along each
/// axis. There is no light outside `source`. A sharp edge causes ringing, so values may be
/// negative.
Stack resampled(StackView source, const Grid& grid);

}  // namespace rldecon::psf
