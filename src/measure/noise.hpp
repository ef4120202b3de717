#pragma once

#include <algorithm>
#include <cmath>

#include "rldecon/options.hpp"
#include "src/measure/planes.hpp"

namespace rldecon::measure {

/// How a pixel's variance grows with its level: the camera's photon transfer curve.
struct Noise {
  /// Those of the darkest tenth of the image.
  double level = 0;
  double variance = 0;
  /// The curve's slope, in counts for each electron, or 0 if too little is lit to tell.
  double gain = 0;
  /// The variance again, from coarser detail.
  double coarse_variance = 0;

  [[nodiscard]] double deviation_at(double value) const {
    return std::sqrt(variance + gain * std::max(value - level, 0.0));
  }
};

/// From one image, by its finest detail, of which a lens passes next to none. All zeros if the
/// image is too small.
Noise measure_noise(const PlaneSource& image);

/// What an image reads where it is darkest.
struct Floor {
  double level = 0;
  /// The share of the image that is at that level, as far as its noise can tell.
  double share = 0;
  /// The part of that level which is not light, and the deviation of a pixel without any.
  double offset = 0;
  double read_noise = 0;
  /// The image's mean, and its brightest part.
  double mean = 0;
  Point brightest;

  /// Haze is never this even over a fifth of an image.
  [[nodiscard]] bool is_dark() const { return share >= 0.2; }
};

Floor find_floor(const PlaneSource& image, const Noise& noise, Model model = Model::light_field);

/// False for an image that has been resampled, or has no noise at all.
bool has_white_noise(const Noise& noise, const Floor& floor, bool whole_counts);

}  // namespace rldecon::measure
