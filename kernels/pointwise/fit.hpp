#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/elementary.hpp"
#include "kernels/pointwise/frame.hpp"
#include "kernels/portable.hpp"

// Operations that compare the model with the frame. Their extent is the frame.
namespace rldecon::kernels {

/// The model's floor, as a share of its maximum. The rounding noise of a float32 transform lies
/// just below.
constexpr float kModelFloor = 1e-6F;

/// How many divergences a device holds before the host must collect them.
constexpr int kFitHistory = 1024;

/// This many samples tell an offset from noise. Without an offset, all but one of them lie above
/// the background in only one frame of a million.
constexpr int kUnlitSamples = 24;

/// What tells whether a frame suits the options.
struct FrameSigns {
  /// The brightest pixel in the fit, and the largest result of Spike.
  double brightest;
  double spike;
  /// The number of pixels above 0, and the sum of their logarithms.
  double positive;
  double logarithms;
  /// Frame minus background, at pixels that the support does not light.
  float unlit[kUnlitSamples];
};

/// What the host needs to know of a frame before it can start on it.
struct FrameTotals {
  /// The sum of the unmasked pixels as they came. No sum of finite floats overflows float64.
  double pixels;
  /// The numbers of pixels that are not saturated, and not 0. Each is set only with its option.
  double unsaturated;
  double filled;
  /// Of the frame and of its background, over the pixels in the fit.
  double light;
  double background_light;
  FrameSigns signs;
};

/// How the fast method judges a step.
struct StepCut {
  /// Of the model at the step's end.
  double model_maximum;
  /// The divergence's slope along the step, at its start and at its end.
  double slopes[2];
  /// The share of the step that stands.
  float taken;
};

/// The scalars of a run. They live on the device, so that an iteration need not wait for the host.
struct FitState {
  /// It comes first, so that the downloads during a run can leave it out.
  FrameTotals frame;
  double model_maximum;
  double divergence;
  /// The light that active voxels of 1 put on the pixels in the fit.
  double uniform_light;
  /// The sum of the last finished run's voxels.
  double result_total;
  /// Iterations recorded so far, and since momentum last restarted.
  int recorded;
  int streak;
  float momentum;
  /// Element i % kFitHistory is the divergence that iteration i started from.
  double history[kFitHistory];
  StepCut cut;
};

[[nodiscard]] RLDECON_KERNEL_INLINE float model_floor(double maximum) {
  return at_least(kModelFloor * static_cast<float>(maximum), FLT_MIN);
}

/// model = frame / max(model, floor) - offset. Unseen pixels of `frame` are already 0.
struct GuardedRatio {
  const float* frame;
  const FitState* fit;
  float* model;
  int width;
  ImageOrLevel offset;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    model[pixel] =
        frame[pixel] / at_least(model[pixel], model_floor(fit->model_maximum)) - offset.at(pixel);
  }
};

/// model = frame / model, as TensorFlow has it.
struct PlainRatio {
  const float* frame;
  float* model;
  int width;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    model[pixel] = frame[pixel] / model[pixel];
  }
};

/// One pixel's term of Csiszar's I-divergence, y log(y / m) - y + m.
struct Divergence {
  const float* frame;
  const float* model;
  ImageOrLevel seen;
  const FitState* fit;
  int width;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const std::int64_t pixel = row * width + column;
    const float y = at_least(frame[pixel], 0.0F);
    const float m = at_least(model[pixel], model_floor(fit->model_maximum));
    const float term = y * plain_log(at_least(y / m, FLT_MIN)) + (m - y);
    return seen.at(pixel) * term;
  }
};

/// Forgets the last run. Extent: 1 x 1.
struct ResetFit {
  FitState* fit;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int /*column*/) const {
    fit->result_total = 0;
    fit->recorded = fit->streak = 0;
    fit->momentum = 0;
  }
};

/// Records the divergence, and sets Nesterov's momentum for this iteration, from zero again if the
/// fit has worsened (O'Donoghue and Candes). Extent: 1 x 1.
struct RecordFit {
  FitState* fit;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int /*column*/) const {
    const int i = fit->recorded++;
    const bool improved = i > 0 && fit->divergence <= fit->history[(i - 1) % kFitHistory];
    fit->history[i % kFitHistory] = fit->divergence;
    fit->streak = improved ? fit->streak + 1 : 0;
    fit->momentum = static_cast<float>(fit->streak) / static_cast<float>(fit->streak + 3);
  }
};

}  // namespace rldecon::kernels
