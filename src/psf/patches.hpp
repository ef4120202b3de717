#pragma once

#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// One lenslet's spot at one depth. A light field's PSF is a few of these among zeros.
struct Patch {
  Point corner;
  Stack samples;
};

/// Serves a PSF that is the sum of `patches`, which must lie within `shape`. It adds up to 1, and
/// each plane that has light has as much as any other.
PlaneSource planes_of_patches(Shape shape, std::vector<Patch> patches);

}  // namespace rldecon::psf
