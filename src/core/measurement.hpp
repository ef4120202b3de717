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
  static std::size_t bytes(Shape frame, const Options& options, bool on_host);

  /// Leaves out of every fit the pixels where `reach` is faint against `brightest`.
  void drop_unlit(const float* reach, const double* brightest);

  /// Queues the next frame, from the host or the engine's card, and its sums into `totals` on the
  /// device. It must stay untouched until that is waited for. Overwrites `scratch`, an image of the
  /// frame's size. Throws InputError.
  void load(const AnyStackView& frame, float* scratch, kernels::FrameTotals* totals);
  /// Given those sums, returns the frame's light above the background. Throws InputError if the
  /// frame is not finite.
  double accept(const AnyStackView& frame, const kernels::FrameTotals& totals);
  /// Where the device began on the frame.
  [[nodiscard]] const std::shared_ptr<const Fence>& arrival() const { return arrival_; }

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
  [[nodiscard]] bool can_saturate() const { return saturation_.has_value(); }
  /// True if the background holds over twice the frame's light.
  [[nodiscard]] bool outshone() const { return outshone_; }
  [[nodiscard]] Index saturated_pixels() const { return saturated_pixels_; }

  /// Sets `target` to M max(source, 0).
  void keep_seen(kernels::ImageOrLevel source, float* target);

 private:
  void copy_in(const AnyStackView& frame);
  void add_up(const float* image, double* total);
  void mark_unsaturated(float* scratch, double* count);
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
  std::shared_ptr<const Fence> arrival_;
  bool outshone_ = false;

  DeviceArray<float> frame_;
  /// Where a frame waits for the one before to be finished with. Empty without overlap_uploads.
  DeviceArray<float> incoming_;
  DeviceArray<float> background_image_;
  /// The pixels that any frame may use, and those that this one does. Empty where it is all, and
  /// the same.
  DeviceArray<float> usable_;
  DeviceArray<float> seen_;
};

}  // namespace rldecon
