#pragma once

#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/core/any_stack.hpp"
#include "src/core/device_array.hpp"

namespace rldecon {

/// The frame y on the device, with its background b and the mask M of the pixels in the fit.
class Measurement {
 public:
  Measurement(Engine& engine, Shape frame, const Options& options);
  static std::size_t bytes(Shape frame, const Options& options);

  /// Leaves out of every fit the pixels where `reach` is faint against `brightest`.
  void drop_unlit(const float* reach, const double* brightest);

  /// Takes the next frame, from the host or the engine's card, and returns its light above the
  /// background. Overwrites `scratch`, an image of the frame's size. Throws InputError.
  double load(const AnyStackView& frame, float* scratch);

  /// M y, with negative pixels at 0 unless the convention keeps them.
  [[nodiscard]] const float* frame() const { return frame_.data(); }
  [[nodiscard]] kernels::ImageOrLevel background() const {
    return {background_image_.data(), background_image_ ? 0 : background_level_};
  }
  [[nodiscard]] kernels::ImageOrLevel seen() const {
    return {seen_ ? seen_.data() : usable_.data(), 1};
  }
  /// The background's level or mean.
  [[nodiscard]] float background_level() const { return background_level_; }
  /// True if the background holds over twice the frame's light.
  [[nodiscard]] bool outshone() const { return outshone_; }
  [[nodiscard]] Index saturated_pixels() const { return saturated_pixels_; }

  /// Sets `target` to M max(source, 0).
  void keep_seen(kernels::ImageOrLevel source, float* target);

 private:
  /// The same, and returns its sum.
  double seen_light(kernels::ImageOrLevel source, float* target);
  void mark_unsaturated(float* scratch);
  DeviceArray<float> upload_image(const std::function<float(Point)>& value);

  Engine& engine_;
  Shape shape_;
  bool guarded_;
  std::optional<float> saturation_;
  bool estimates_background_;
  /// The mask, kept only to estimate the background with.
  std::vector<bool> usable_on_host_;
  float background_level_ = 0;
  Index saturated_pixels_ = 0;
  bool outshone_ = false;

  DeviceArray<float> frame_;
  DeviceArray<float> background_image_;
  /// The pixels that any frame may use, and those that this one does. Empty where it is all, and
  /// the same.
  DeviceArray<float> usable_;
  DeviceArray<float> seen_;
};

}  // namespace rldecon
