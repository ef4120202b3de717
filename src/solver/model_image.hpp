#pragma once

#include "src/device/device_array.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {

/// The one image that an iteration passes through, as the convolver sees it and as the frame does.
/// They are the same memory unless the geometry folds it or the convention rolls it.
class ModelImage {
 public:
  /// `pixels` are those of the frame that the convolver reaches.
  ModelImage(ComputeDevice& device, const Geometry& geometry, kernels::Extent pixels);
  static std::size_t bytes(const Geometry& geometry);

  [[nodiscard]] kernels::Extent pixels() const { return pixels_; }
  [[nodiscard]] float* for_convolver() const { return image_.data(); }
  [[nodiscard]] float* on_frame() const { return folded_ ? folded_.data() : image_.data(); }

  /// on_frame = the convolver's projection + background. Leaves its largest value in `maximum`.
  void from_convolver(kernels::ImageOrLevel background, double* maximum);
  /// for_convolver = what the convention back-projects, given the image in on_frame.
  void to_convolver();

 private:
  ComputeDevice& device_;
  Shape frame_;
  kernels::Extent pixels_;
  Shape image_shape_;
  DeviceArray<float> image_;
  DeviceArray<float> folded_;
  int row_folds_ = 0;
  DeviceArray<int> image_rows_;
  DeviceArray<int> image_columns_;
  DeviceArray<int> folded_image_columns_;
  DeviceArray<int> frame_rows_;
  DeviceArray<int> frame_columns_;
};

}  // namespace rldecon
