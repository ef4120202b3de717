#pragma once

#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/device/device_array.hpp"
#include "src/solver/frame_inspector.hpp"

namespace rldecon {

/// Whether each frame has its own pixels in the fit, and so its own weights.
inline bool weighs_each_frame(const Options& options) {
  return options.saturation || options.ignore_zeros;
}

/// What is the same for every frame of a plan: the pixels that may be fitted, the camera's offset,
/// and a background that was given. Its images are on the device.
class Calibration {
 public:
  Calibration(ComputeDevice& device, const Geometry& geometry, const Options& options);
  static std::size_t bytes(Shape frame, const Options& options);

  /// Leaves out of every fit the pixels where `reach` is faint against `brightest`.
  void drop_unlit(const float* reach, const double* brightest);

  [[nodiscard]] Shape shape() const { return shape_; }
  /// False for the conventions that take a frame as it comes.
  [[nodiscard]] bool guarded() const { return guarded_; }
  [[nodiscard]] const std::optional<float>& saturation() const { return saturation_; }
  [[nodiscard]] bool ignores_zeros() const { return ignores_zeros_; }
  [[nodiscard]] FrameInspector& inspector() { return inspector_; }

  /// The mask, and the part of it that a support lights. Either is null for all pixels.
  [[nodiscard]] const float* mask() const { return mask_.data(); }
  [[nodiscard]] const float* usable() const { return lit_ ? lit_.data() : mask_.data(); }
  /// The pixels that a support lights, masked or not. Null for all.
  [[nodiscard]] const float* lit() const { return lit_anyway_ ? lit_anyway_.data() : lit_.data(); }
  /// Throws InputError if `frame` is not finite outside the mask.
  void check_pixels(StackView frame) const;

  /// What to take off a frame: the offset, less the noise shift.
  [[nodiscard]] kernels::ImageOrLevel shift() const {
    return {shift_image_.data(), offset_level_ - noise_shift_};
  }
  /// The level that was given, or the mean of the image.
  [[nodiscard]] float background_level() const { return background_level_; }
  [[nodiscard]] bool estimates_background() const { return estimates_background_; }
  /// Checks the pixels first.
  [[nodiscard]] float estimate_background(StackView frame) const;
  [[nodiscard]] float fitted_level(float level) const { return level + noise_shift_; }
  /// b for a frame with that level.
  [[nodiscard]] kernels::ImageOrLevel background(float level) const {
    return {background_image_.data(), background_image_ ? 0 : fitted_level(level)};
  }

 private:
  [[nodiscard]] bool is_masked(Index pixel) const {
    return !unmasked_.empty() && !unmasked_[pixel];
  }
  /// An image of `value`, but 0 under the mask.
  DeviceArray<float> upload_unmasked(const std::function<float(Point)>& value);

  ComputeDevice& device_;
  Shape shape_;
  bool guarded_;
  std::optional<float> saturation_;
  bool ignores_zeros_;
  bool estimates_background_;
  float noise_shift_;
  float offset_level_ = 0;
  float background_level_ = 0;
  /// The host's copy of an offset image, if the background is to be estimated.
  Stack host_offset_;
  /// The host's copy of the mask, if there is one.
  std::vector<bool> unmasked_;
  FrameInspector inspector_;

  /// Each is empty without its option.
  DeviceArray<float> background_image_;
  DeviceArray<float> shift_image_;
  DeviceArray<float> mask_;
  DeviceArray<float> lit_;
  /// With both a mask and a support, what `lit_` would be without the mask.
  DeviceArray<float> lit_anyway_;
};

}  // namespace rldecon
