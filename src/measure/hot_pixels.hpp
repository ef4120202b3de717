#pragma once

#include <vector>

#include "src/measure/lenslets.hpp"
#include "src/measure/noise.hpp"

namespace rldecon::measure {

/// How sharp the image of a point is, by two measures that are largest for a lone pixel.
struct Sharpness {
  /// How far its peak is above what the 8 pixels around it predict, against the range of all 9.
  /// That is 0.25 for a Gaussian with a deviation of a pixel, and 1 for a lone pixel.
  double spike = 0;
  /// Its peak over the third brightest of those 8.
  double drop = 1;
  /// The height of the brightest spot.
  double peak = 0;

  /// If not, a point of the specimen looks like a hot pixel.
  [[nodiscard]] bool is_wider_than_a_pixel() const { return spike < 0.8; }
};

/// The largest of each, over the brightest spots of the planes of a cleaned PSF.
Sharpness sharpness_of(StackView psf);

/// The pixels that are sharper than the PSF and the noise allow. The true PSF may be narrower than
/// the given one, so it takes one of the next three to tell that they are hot.
std::vector<Point> find_spikes(StackView plane, const Noise& noise, Sharpness psf);

/// Those that are in the same place on planes spread over a stack.
std::vector<Point> spikes_that_stay(const PlaneSource& stack, const Noise& noise,
                                    const Sharpness& psf);

/// Whether a point of the specimen, at some depth, explains a spike and one in most other views.
bool other_views_confirm(StackView frame, Point at, const Noise& noise, const Lenslets& lenslets);

/// Whether a spike leaves its neighbours darker than any lens could.
bool is_lone_pixel(StackView image, Point at, const Noise& noise);

/// The spikes that stay put through the planes of a cleaned PSF. A bead's longer exposure may show
/// more hot pixels than the frames do.
std::vector<Point> find_stuck_pixels(StackView psf, const Sharpness& sharpness);

/// Flattens lone pixels above `level`, so that they are not taken for a PSF's spots.
void remove_spikes(MutableStackView image, float level);

}  // namespace rldecon::measure
