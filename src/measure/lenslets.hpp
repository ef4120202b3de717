#pragma once

#include <optional>
#include <vector>

#include "src/measure/planes.hpp"

namespace rldecon::measure {

struct Lenslet {
  /// Its spot at the middle depth, from the PSF's origin, and how far that moves to the last.
  Position spot;
  Position shift;

  /// `depth` runs from -1 for the PSF's first plane to 1 for its last.
  [[nodiscard]] Position at(double depth) const { return spot + shift * depth; }
};

/// A regular array of lenslets, of any pattern and at any angle.
struct Lenslets {
  std::vector<Lenslet> views;
  /// The distance from a spot to the next.
  double pitch = 0;

  /// The furthest that a spot moves from its place at the middle depth.
  [[nodiscard]] double parallax() const;
  /// The mean of the spots.
  [[nodiscard]] Position centre() const;
};

/// From planes of a cleaned PSF, if one shows three or more even spots. `depths` has each one's
/// depth, as Lenslet::at takes it.
std::optional<Lenslets> find_lenslets(StackView psf, Point origin,
                                      const std::vector<double>& depths);

}  // namespace rldecon::measure
