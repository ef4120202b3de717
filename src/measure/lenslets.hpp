#pragma once

#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/measure/planes.hpp"

namespace rldecon::measure {

struct Position {
  double y = 0;
  double x = 0;
};

/// A regular array of lenslets, of any pattern and at any angle.
struct Lenslets {
  /// Of each one's spot, from the PSF's origin.
  std::vector<Position> spots;
  /// The distance from a spot to the next.
  double pitch = 0;
};

/// From the plane nearest to the middle of a cleaned PSF that shows three or more even spots.
std::optional<Lenslets> find_lenslets(StackView psf, Point origin);

/// A disc for the support, and the share of the volume's light that lies in it.
struct Field {
  Disc disc;
  double share = 0;
  /// How far the disc could move and hold as much.
  double slack = 0;
};

/// Solves a binned frame with a few planes of the PSF, and puts a disc around the light. Its radius
/// is half the pitch, or up to 30% more if the light needs that. Nothing if the light goes on
/// beyond. `frame` is less its offset already.
std::optional<Field> find_field(StackView frame, const Camera& camera, StackView psf, Point origin,
                                double pitch);

}  // namespace rldecon::measure
