#pragma once

#include <cstdint>

#include "kernels/pointwise/fit.hpp"
#include "kernels/update_rule.hpp"

// The fast method's cut of a step that went too far. The model is linear in the volume, so the
// overshoot is found on the frame alone, from the models at the step's two ends.
namespace rldecon::kernels {

/// One pixel's term of the divergence's slope along the step, at the end whose model is `at`.
struct StepSlope {
  const float* frame;
  ImageOrLevel seen;
  const float* before;
  const float* after;
  const float* at;
  const double* maximum;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const float ratio = frame[pixel] / at_least(at[pixel], model_floor(*maximum));
    return (after[pixel] - before[pixel]) * (seen.at(pixel) - ratio);
  }
};

/// Puts the step's end where a secant through the two slopes is zero. Extent: 1 x 1.
struct ChooseCut {
  StepCut* cut;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int /*column*/) const {
    const double before = cut->slope_before;
    const double after = cut->slope_after;
    cut->taken = after <= 0 ? 1 : before >= 0 ? 0 : static_cast<float>(before / (before - after));
  }
};

/// Sets both models to the one at the cut, and returns it.
struct CutModel {
  const float* taken;
  float* before;
  float* after;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const float model = after[pixel] + (1 - *taken) * (before[pixel] - after[pixel]);
    before[pixel] = after[pixel] = model;
    return model;
  }
};

/// Applies the cut to the volume, which the next update otherwise does in passing.
/// Extent: bands x band_size.
struct CutVolume {
  const float* taken;
  float* estimate;
  float* last_change;
  int band_size;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * band_size + column;
    cut_back(*taken, estimate[i], last_change[i]);
  }
};

}  // namespace rldecon::kernels
