#pragma once

#include "src/device/device_array.hpp"
#include "src/solver/measurement.hpp"
#include "src/solver/model_image.hpp"

namespace rldecon {

/// What the fast method adds to an iteration: the schedule of its steps, and their cut.
class FastMethod {
 public:
  /// All of these outlive it. `fit` is device memory.
  FastMethod(ComputeDevice& device, Shape frame, const Measurement& measurement, ModelImage& model,
             kernels::FitState* fit);

  /// Forgets the last run. `level` is a voxel's value in a flat start.
  void start(double level);
  /// The step after `done` others.
  [[nodiscard]] kernels::FastStep step(int done) const;
  /// Turns the convolver's projection of the estimate into the model, and cuts that back if the
  /// step to it went too far. The same cut must then be applied to the volume.
  void form_model(bool stepped);
  /// Device memory: the share of the last step that stands.
  [[nodiscard]] const float* taken() const { return &fit_->cut.taken; }
  /// Applies that cut to the volume, in a pass of its own.
  void cut_volume(const kernels::VolumeLayout& layout, float* estimate, float* log_growth);

 private:
  void leave_nothing_to_cut();

  ComputeDevice& device_;
  kernels::Extent pixels_;
  const Measurement& measurement_;
  ModelImage& model_;
  kernels::FitState* fit_;
  /// The model that the last step started from.
  DeviceArray<float> last_model_;
  float floor_ = 0;
};

}  // namespace rldecon
