#pragma once

#include <functional>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::job {

/// Both boxes are in the stack's coordinates.
struct Tile {
  /// What is read and deconvolved.
  Box region;
  /// The part of the result that is kept.
  Box core;
};

struct Tiling {
  /// The shape of every region, so that one plan serves them all. If none fits, the smallest tried.
  Shape region;
  /// Empty if no region fits.
  std::vector<Tile> tiles;
};

/// Covers `wanted` with cores that do not overlap, each at least `margin` from any face of its
/// region that is not a face of the stack. Of the tilings whose regions fit, it takes the one with
/// the fewest voxels to compute.
Tiling plan_tiles(Shape stack, const Box& wanted, Point margin,
                  const std::function<bool(Shape)>& fits);

/// The same for a stack that wraps around, where regions reach a margin past its faces too.
Tiling plan_wrapped_tiles(const Box& wanted, Point margin, const std::function<bool(Shape)>& fits);

}  // namespace rldecon::job
