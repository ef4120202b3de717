#pragma once

#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "tests/core/scenes.hpp"

namespace rldecon::test {

/// Lenslets anywhere, with spots of any size that move with depth and may wrap around the PSF's
/// edge.
inline Stack random_lenslets(Shape shape, Index lenslets, verify::Random& random) {
  Stack psf(shape);
  for (Index lenslet = 0; lenslet < lenslets; ++lenslet) {
    const Point centre{0, random.below(shape.height), random.below(shape.width)};
    const Point parallax{0, random.below(5) - 2, random.below(5) - 2};
    for (Index z = 0; z < shape.depth; ++z) {
      // The first lenslet lights every depth, and the others may miss some.
      if (lenslet > 0 && random.below(6) == 0) continue;
      const Point corner = centre + Point{0, z * parallax.y, z * parallax.x};
      for_each_point({corner, {1, 1 + random.below(4), 1 + random.below(4)}}, [&](Point at) {
        psf.mutable_view()(z, wrapped(at.y, shape.height), wrapped(at.x, shape.width)) +=
            static_cast<float>(random.uniform(0.2, 1));
      });
    }
  }
  return psf;
}

/// A small light field whose views the cost model prefers, and frames that differ.
struct LightField {
  Simulation simulation{{.volume = {5, 200, 240}, .frames = 12}};
  Stack psf = read_all(simulation.psf());
  Options options = on_cpu({.background = 10.0F, .support = simulation.disc()});

  [[nodiscard]] Plan plan() const { return {psf.view(), simulation.frame_shape(), options}; }
};

}  // namespace rldecon::test
