#pragma once

#include <algorithm>
#include <cmath>

#include "src/measure/planes.hpp"

namespace rldecon::measure {

/// How a pixel's variance grows with its level: the camera's photon transfer curve.
struct Noise {
  /// Those of the darkest tenth of the image.
  double level = 0;
  double variance = 0;
  double variance_error = 0;
  /// The curve's slope, in counts for each electron, or 0 if too little is lit to tell.
  double gain = 0;
  double gain_error = 0;
  /// If not, the darkest tenth has no noise, and its variance is only the image's own detail.
  bool is_random = false;
  /// The darkest tenth's third central moment, or 0 if that is within its error. Read noise has
  /// none, and shot noise has the gain squared times the light in counts.
  double third_moment = 0;

  [[nodiscard]] double deviation_at(double value) const {
    return std::sqrt(variance + gain * std::max(value - level, 0.0));
  }
};

/// From one image, by its finest detail, of which a lens passes next to none. For one that was
/// interpolated, it is scaled to the coarser noise. All zeros if the image is too small.
Noise measure_noise(const PlaneSource& image);

}  // namespace rldecon::measure
