#pragma once

#include <vector>

#include "rldecon/options.hpp"

namespace rldecon {

/// v, the light whose shot noise equals the read noise. A frame less its offset and plus v has the
/// variance of Poisson light (Snyder's shift).
inline float noise_shift(const Camera& camera) {
  return camera.read_noise * camera.read_noise / camera.gain;
}

/// Whether the frame that is fitted differs from the one that the camera wrote.
inline bool shifts_frames(const Camera& camera) {
  const auto* level = std::get_if<float>(&camera.offset);
  return level == nullptr || *level != 0 || camera.read_noise != 0;
}

/// Whether some pixels are left out of every frame's fit.
inline bool has_mask(const Options& options) {
  return options.mask || !options.camera.hot_pixels.empty();
}

/// Keeps the list in row-major order, and each pixel once.
void add_hot_pixels(Camera& camera, const std::vector<Point>& more);

/// Those in `region` of a frame, from its corner. It may reach past the frame's edges, and wraps.
std::vector<Point> hot_pixels_in(const Camera& camera, const Box& region, Shape frame);

/// A raw PSF of the frame's size has the camera's hot pixels too.
bool has_cameras_pixels(Shape psf, Shape frame, const Options& options);

/// Serves such a PSF with the median of their neighbours in their place, and any other as it is.
PlaneSource without_hot_pixels(PlaneSource psf, Shape frame, const Options& options);

/// Returns the mean of two or more dark frames, which is the offset, and adds their hot pixels to
/// `camera`. They give its read noise too, unless `keeps_noise`. Throws InputError.
Stack take_dark_frames(const PlaneSource& frames, Camera& camera, bool keeps_noise);

}  // namespace rldecon
