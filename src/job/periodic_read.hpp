#pragma once

#include "src/io/hyperstack.hpp"

namespace rldecon::job {

/// Fills `box` from `corner` on. Past a face, where a tile of a wrapped stack reaches, the samples
/// come from the opposite one.
void read_periodic(const io::Hyperstack& stack, io::Slot slot, Point corner, MutableStackView box);

}  // namespace rldecon::job
