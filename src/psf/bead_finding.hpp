#pragma once

#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// The bright spots of a field of beads.
struct Spots {
  /// Brightest first.
  std::vector<Point> peaks;
  /// Of a typical spot after smoothing, in voxels. This is the unit of all distances between them.
  Lengths widths{1, 1, 1};
  /// The deviation of the background.
  double noise = 0;
};

/// Leaves out hot pixels, faint debris, and the rings and lobes of brighter spots.
Spots find_spots(StackView field);

/// The square of the distance, in `widths`.
inline double squared_distance(const Lengths& one, const Lengths& other, const Lengths& widths) {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double apart = (one[axis] - other[axis]) / widths[axis];
    sum += apart * apart;
  }
  return sum;
}

/// The upper of the middle two, if the count is even. There must be some.
double median_of(std::vector<double> values);

std::vector<float> samples_in(StackView field, const Box& box);

}  // namespace rldecon::psf
