#pragma once

#include <cstdint>

#include "kernels/pointwise/fit.hpp"
#include "kernels/update_rule.hpp"

// The fast method's cut of a step that went too far. The model is linear in the volume, so the
// overshoot is found on the frame alone, from the models at the step's two ends.
namespace rldecon::kernels {

struct TermPair {
  float first;
  float second;
};

/// One pixel's terms of the divergence's slope along the step, at its start and at its end.
struct StepSlopes {
  const float* frame;
  ImageOrLevel seen;
  const float* before;
  const float* after;
  const FitState* fit;
  int width;

  RLDECON_KERNEL_INLINE TermPair operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    return {term(pixel, before[pixel], fit->model_maximum),
            term(pixel, after[pixel], fit->cut.model_maximum)};
  }

  [[nodiscard]] RLDECON_KERNEL_INLINE float term(std::int64_t pixel, float model,
                                                 double maximum) const {
    const float ratio = frame[pixel] / at_least(model, model_floor(maximum));
    return (after[pixel] - before[pixel]) * (seen.at(pixel) - ratio);
  }
};

/// Puts the step's end where a secant through the two slopes is zero. Extent: 1 x 1.
struct ChooseCut {
  StepCut* cut;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int /*column*/) const {
    const double before = cut->slopes[0];
    const double after = cut->slopes[1];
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
  float* log_growth;
  int band_size;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * band_size + column;
    cut_back(*taken, estimate[i], log_growth[i]);
  }
};

}  // namespace rldecon::kernels
