#pragma once

#include <optional>
#include <vector>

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
  [[nodiscard]] bool tells_hot_pixels() const { return spike < 0.8; }
};

/// The largest of each, over the brightest spots of the planes of a cleaned PSF.
Sharpness sharpness_of(StackView psf);

/// The pixels that are sharper, on any plane, than the PSF and the noise allow. Their z is 0.
std::vector<Point> find_hot_pixels(const PlaneSource& image, const Noise& noise,
                                   const Sharpness& psf);

/// The same for a cleaned PSF, in which they are on every plane. A bead's longer exposure may show
/// more of them than the frames do.
std::vector<Point> find_stuck_pixels(StackView psf, const Sharpness& sharpness);

/// Registration and padding fill a frame's margins with zeros, which are not what the camera reads
/// in the dark. Masks the zeros if all else lies far above them, and returns whether it did.
bool mask_filled_margins(MutableStackView plane);

/// The largest value of a camera's image, if pixels have piled up there.
std::optional<float> find_saturation(const PlaneSource& image);

}  // namespace rldecon::measure
