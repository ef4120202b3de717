#pragma once

#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

/// Where a spot at `place` lies so many planes later, if it moves by `lean` from one to the next.
inline Lengths leaned(const Lengths& place, double planes, const Lengths& lean) {
  return {place[0] + planes, place[1] + planes * lean[1], place[2] + planes * lean[2]};
}

/// The squared distance between two positions, once `lean` is taken out, with each axis in units of
/// its entry in `widths`.
inline double squared_distance(const Lengths& one, const Lengths& other, const Lengths& widths,
                               const Lengths& lean) {
  const Lengths level = leaned(other, one[0] - other[0], lean);
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double apart = (one[axis] - (axis == 0 ? other : level)[axis]) / widths[axis];
    sum += apart * apart;
  }
  return sum;
}

/// The bright spots of a field of beads.
struct Spots {
  /// The spots' peaks, brightest first, and those that are too faint to be beads.
  std::vector<Point> peaks;
  std::vector<Point> faint_peaks;
  /// The widths of a typical spot after smoothing, in voxels. Distances between spots are measured
  /// in these widths.
  Lengths widths{1, 1, 1};
  /// How far the spots move along y and x from one plane to the next, as in a stage scan.
  Lengths lean{};
  /// The standard deviation of the background.
  double noise = 0;

  [[nodiscard]] double squared(const Lengths& one, const Lengths& other) const {
    return squared_distance(one, other, widths, lean);
  }
};

/// Finds the spots, and leaves out hot pixels, faint debris, and the rings and lobes of brighter
/// spots. `least_height` is that of a smoothed spot, over the noise of a pixel. Smoothing leaves
/// under a third of that noise, so 3 is at least nine standard deviations.
Spots find_spots(StackView field, double least_height = 3);

/// For an even count, returns the upper of the two middle values. `values` must not be empty.
double median_of(std::vector<double> values);

}  // namespace rldecon::psf
