#pragma once

#include "rldecon/options.hpp"
#include "src/device/any_stack.hpp"
#include "src/device/device_array.hpp"
#include "src/solver/calibration.hpp"

namespace rldecon {

/// One frame y on the device, with its background b and the mask M of the pixels in the fit. Both
/// y and b are shifted as the camera asks.
class Measurement {
 public:
  Measurement(ComputeDevice& device, Calibration& calibration, bool overlaps_uploads);
  static std::size_t bytes(Shape frame, const Options& options, bool on_host);

  /// Queues the next frame, from the host or the plan's GPU. It must stay untouched until that is
  /// waited for. An automatic background is estimated here, unless `estimate` has it. Throws
  /// InputError.
  void load(const AnyStackView& frame, std::optional<float> estimate);
  /// Then queues its preparation, and its sums into `totals` on the device. Overwrites `scratch`,
  /// an image of the frame's size.
  void measure(float* scratch, kernels::FrameTotals* totals);
  /// Given those sums, returns the frame's light above the background, and warns if it does not
  /// suit the options. Throws InputError if the frame is not finite outside the mask.
  double accept(const AnyStackView& frame, const kernels::FrameTotals& totals);
  /// Where the device began on the frame.
  [[nodiscard]] const std::shared_ptr<const Fence>& arrival() const { return arrival_; }

  /// M y, with negative pixels at 0 unless the convention keeps them.
  [[nodiscard]] const float* frame() const { return frame_.data(); }
  [[nodiscard]] kernels::ImageOrLevel background() const {
    return calibration_.background(background_level_);
  }
  [[nodiscard]] kernels::ImageOrLevel seen() const {
    return {seen_ ? seen_.data() : calibration_.usable(), 1};
  }
  /// 0 at the frame's zeros, if they are ignored, and 1 elsewhere.
  [[nodiscard]] kernels::ImageOrLevel filled() const { return {filled_.data(), 1}; }
  /// Given its sums, whether the frame leaves out no pixels of its own.
  [[nodiscard]] bool is_whole(const kernels::FrameTotals& totals) const;
  /// The background's level or mean, before the camera's shift.
  [[nodiscard]] float background_level() const { return background_level_; }
  /// True if the background holds over twice the frame's light.
  [[nodiscard]] bool background_dominates() const { return background_dominates_; }
  [[nodiscard]] Index saturated_pixels() const { return saturated_pixels_; }

 private:
  /// Sets `target` to M max(source, 0).
  void keep_seen(kernels::ImageOrLevel source, float* target);
  void copy_in(const AnyStackView& frame);
  void add_up(const float* image, double* total) {
    device_.reduce(kernels::Total{image, extent_.columns}, extent_, total);
  }
  void mark_unsaturated(float* scratch, double* count);
  void leave_out_zeros(double* count);

  ComputeDevice& device_;
  Calibration& calibration_;
  Shape shape_;
  kernels::Extent extent_;
  float background_level_;
  Index saturated_pixels_ = 0;
  std::shared_ptr<const Fence> arrival_;
  bool background_dominates_ = false;

  DeviceArray<float> frame_;
  /// Where a frame waits for the one before to be finished with. Empty without overlap_uploads.
  DeviceArray<float> incoming_;
  /// The usable pixels that are in this frame's fit. Empty if that is always all of them.
  DeviceArray<float> seen_;
  DeviceArray<float> filled_;
};

}  // namespace rldecon
