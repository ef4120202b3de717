#pragma once

#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// The bright spots of a field of beads.
struct Spots {
  /// The spots' peaks, brightest first.
  std::vector<Point> peaks;
  /// The widths of a typical spot after smoothing, in voxels. Distances between spots are measured
  /// in these widths.
  Lengths widths{1, 1, 1};
  /// The standard deviation of the background.
  double noise = 0;
};

/// Finds the spots, and leaves out hot pixels, faint debris, and the rings and lobes of brighter
/// spots.
Spots find_spots(StackView field);

/// The squared distance between two positions, with each axis in units of its entry in `widths`.
inline double squared_distance(const Lengths& one, const Lengths& other, const Lengths& widths) {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double apart = (one[axis] - other[axis]) / widths[axis];
    sum += apart * apart;
  }
  return sum;
}

/// For an even count, returns the upper of the two middle values. `values` must not be empty.
double median_of(std::vector<double> values);

}  // namespace rldecon::psf
