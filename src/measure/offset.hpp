#pragma once

#include <optional>
#include <vector>

#include "src/measure/noise.hpp"

// The camera's offset. Diffuse light looks like one, but for its noise.
namespace rldecon::measure {

/// What an image reads where it is darkest.
struct Floor {
  double level = 0;
  /// The share of the image that is at that level, as far as its noise can tell.
  double share = 0;
  /// How far above it the darkest fifth of the image reaches.
  double unevenness = 0;
  /// What the darkest hundredth of the pixels are below.
  double darkest_pixels = 0;
  /// The image's mean, and its brightest part.
  double mean = 0;
  Point brightest;
};

/// The level and share of the darkest of `means`, which each have this much noise. Reorders them.
Floor darkest_of(std::vector<float>& means, double deviation);

Floor find_floor(const PlaneSource& image, const Noise& noise);

/// What a pixel reads without light, and how much that varies.
struct Offset {
  enum class Evidence { none, dark_region, intercept, dark_image };

  double level = 0;
  double read_noise = 0;
  Evidence evidence = Evidence::none;
};

/// From the image alone. Without evidence, and for photon counts, it is 0.
Offset find_offset(const Floor& floor, const Noise& noise);

/// That of a dark image, such as a frame with the shutter closed or the floor of a raw PSF, if the
/// image's own noise shows that it has the same.
std::optional<Offset> shared_offset(const Offset& dark, const Floor& floor, const Noise& noise);

/// The variance of a pixel at `value`, with the likeliest gain if that could not be measured.
double variance_at(double value, const Noise& noise, const Offset& offset);
double likeliest_gain(const Noise& noise, const Offset& offset);

}  // namespace rldecon::measure
