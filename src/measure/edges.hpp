#pragma once

#include "src/measure/planes.hpp"

namespace rldecon::measure {

/// Whether the image jumps from one face to the opposite one, as it does where light has left the
/// frame. It does not if its edges are dark, or if it was simulated with light that wraps around.
bool loses_light(const PlaneSource& image);

}  // namespace rldecon::measure
