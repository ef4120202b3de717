#pragma once

#include <optional>
#include <vector>

#include "rldecon/options.hpp"
#include "src/device/any_stack.hpp"
#include "src/device/device_array.hpp"
#include "src/solver/frame_inspector.hpp"

namespace rldecon {

/// The frame y on the device, with its background b and the mask M of the pixels in the fit. Both
/// y and b are shifted as the camera asks.
class Measurement {
 public:
  Measurement(ComputeDevice& device, const Geometry& geometry, const Options& options);
  static std::size_t bytes(Shape frame, const Options& options, bool on_host);

  /// Leaves out of every fit the pixels where `reach` is faint against `brightest`.
  void drop_unlit(const float* reach, const double* brightest);

  /// Queues the next frame, from the host or the plan's GPU, and its sums into `totals` on the
  /// device. It must stay untouched until that is waited for. Overwrites `scratch`, an image of the
  /// frame's size. Throws InputError.
  void load(const AnyStackView& frame, float* scratch, kernels::FrameTotals* totals);
  /// Given those sums, returns the frame's light above the background, and warns if it does not
  /// suit the options. Throws InputError if the frame is not finite outside the mask.
  double accept(const AnyStackView& frame, const kernels::FrameTotals& totals);
  /// Where the device began on the frame.
  [[nodiscard]] const std::shared_ptr<const Fence>& arrival() const { return arrival_; }

  /// M y, with negative pixels at 0 unless the convention keeps them.
  [[nodiscard]] const float* frame() const { return frame_.data(); }
  [[nodiscard]] kernels::ImageOrLevel background() const {
    return {background_image_.data(), background_image_ ? 0 : fitted_level()};
  }
  [[nodiscard]] kernels::ImageOrLevel seen() const { return {seen_ ? seen_.data() : usable(), 1}; }
  /// The background's level or mean, before the camera's shift.
  [[nodiscard]] float background_level() const { return background_level_; }
  [[nodiscard]] bool can_saturate() const { return saturation_.has_value(); }
  /// True if the background holds over twice the frame's light.
  [[nodiscard]] bool outshone() const { return outshone_; }
  [[nodiscard]] Index saturated_pixels() const { return saturated_pixels_; }

  /// Sets `target` to M max(source, 0).
  void keep_seen(kernels::ImageOrLevel source, float* target);

 private:
  /// The pixels that any frame may use, or null for all.
  [[nodiscard]] const float* usable() const { return lit_ ? lit_.data() : mask_.data(); }
  [[nodiscard]] bool is_masked(Index pixel) const {
    return !unmasked_.empty() && !unmasked_[pixel];
  }
  [[nodiscard]] float fitted_level() const { return background_level_ + noise_shift_; }
  void take_offset(const Camera& camera);
  [[nodiscard]] float estimate_background(StackView frame) const;
  void check_pixels(StackView frame) const;
  void copy_in(const AnyStackView& frame);
  void add_up(const float* image, double* total);
  void mark_unsaturated(float* scratch, double* count);
  /// An image of `value`, but 0 under the mask.
  DeviceArray<float> upload_unmasked(const std::function<float(Point)>& value);

  ComputeDevice& device_;
  Shape shape_;
  bool guarded_;
  std::optional<float> saturation_;
  bool estimates_background_;
  float noise_shift_;
  float offset_level_ = 0;
  /// The host's copy of an offset image, if the background is to be estimated.
  Stack host_offset_;
  /// The host's copy of the mask, if there is one.
  std::vector<bool> unmasked_;
  float background_level_ = 0;
  Index saturated_pixels_ = 0;
  std::shared_ptr<const Fence> arrival_;
  bool outshone_ = false;
  FrameInspector inspector_;

  DeviceArray<float> frame_;
  /// Where a frame waits for the one before to be finished with. Empty without overlap_uploads.
  DeviceArray<float> incoming_;
  DeviceArray<float> background_image_;
  /// An offset image, less the noise shift.
  DeviceArray<float> shift_image_;
  /// The mask, the part of it that a support lights, and the part of that which this frame does not
  /// saturate. Each is empty without its option.
  DeviceArray<float> mask_;
  DeviceArray<float> lit_;
  DeviceArray<float> seen_;
};

}  // namespace rldecon
