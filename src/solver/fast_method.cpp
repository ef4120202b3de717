#include "src/solver/fast_method.hpp"

#include <algorithm>
#include <cfloat>

namespace rldecon {
namespace {

/// No voxel falls below this share of its value in a flat start.
constexpr double kVoxelFloor = 1e-12;

}  // namespace

FastMethod::FastMethod(ComputeDevice& device, Shape frame, const Measurement& measurement,
                       ModelImage& model, kernels::FitState* fit)
    : device_(device),
      pixels_(model.pixels()),
      measurement_(measurement),
      model_(model),
      fit_(fit),
      last_model_(device, frame.size()) {}

void FastMethod::start(double level) {
  floor_ = std::max(static_cast<float>(kVoxelFloor * level), FLT_MIN);
  device_.map(kernels::Fill{last_model_.data(), pixels_.columns, 0}, pixels_);
  leave_nothing_to_cut();
}

/// Brakhage's nu-method with nu = 1: n steps go as far as 0.4 n (n + 2) plain ones.
kernels::FastStep FastMethod::step(int done) const {
  const double n = done + 1.0;
  const double length = 4 * n * (2 * n + 1) / ((n + 1) * (2 * n + 3));
  const double momentum = length * (n - 1) * (2 * n - 3) / (4 * n * (2 * n - 1));
  return {static_cast<float>(momentum), static_cast<float>(length), floor_};
}

void FastMethod::form_model(bool stepped) {
  kernels::StepCut* cut = &fit_->cut;
  float* before = last_model_.data();
  float* after = model_.on_frame();
  model_.from_convolver(measurement_.background(), &cut->model_maximum);
  if (stepped) {
    device_.reduce(kernels::StepSlopes{measurement_.frame(), measurement_.seen(), before, after,
                                       fit_, pixels_.columns},
                   pixels_, cut->slopes);
    device_.map(kernels::ChooseCut{cut}, {});
  }
  device_.reduce(kernels::CutModel{taken(), before, after, pixels_.columns}, pixels_,
                 &fit_->model_maximum);
}

void FastMethod::cut_volume(const kernels::VolumeLayout& layout, float* estimate,
                            float* log_growth) {
  device_.map(kernels::CutVolume{taken(), estimate, log_growth, layout.band_size},
              {layout.bands(), layout.band_size});
  leave_nothing_to_cut();
}

void FastMethod::leave_nothing_to_cut() { device_.map(kernels::Fill{&fit_->cut.taken, 1, 1}, {}); }

}  // namespace rldecon
