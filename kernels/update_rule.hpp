#pragma once

#include "kernels/elementary.hpp"
#include "kernels/portable.hpp"

namespace rldecon::kernels {

/// Momentum may shrink a voxel to this share of its plain update and no further. A voxel that
/// reached zero could never grow again.
constexpr float kLeastMomentumShare = 0.25F;

/// Keeps the logarithm of the plain update finite.
constexpr float kLeastFastCorrection = 1e-6F;
/// A voxel grows or shrinks at most eightfold in one fast step.
constexpr float kLargestLogGrowth = 2.07944154F;

/// A step of the fast method: log growth = momentum * the last one + length * log correction.
struct FastStep {
  float momentum = 0;
  /// 0 for the other methods.
  float length = 0;
  /// No voxel falls below this, so that it can recover and is never denormal. Zeros stay zeros.
  float floor = 0;
};

/// What an engine does to each voxel with its back-projected ratio. All pointers are device
/// memory, and the volumes share the engine's layout.
struct UpdateRule {
  float* estimate = nullptr;
  /// 1 / sensitivity, or null where that is 1 everywhere.
  const float* weight = nullptr;
  /// With momentum, the last update before that was added. With the fast method, the logarithm of
  /// the last step's growth. Otherwise null.
  float* previous = nullptr;
  /// One value, read when the kernel runs: the momentum, or the share of the last fast step that
  /// stands. Set whenever `previous` is.
  const float* factor = nullptr;
  /// The correction is raised to this: 0, or -infinity for the unguarded conventions.
  float lowest_correction = 0;
  /// Added to a weighted back-projection, to make up for what was taken off the ratio.
  float ratio_offset = 0;
  FastStep fast;

  [[nodiscard]] RLDECON_KERNEL_INLINE bool is_fast() const { return fast.length != 0; }
};

/// Takes a voxel back to `taken` of its last step, along a straight line.
template <class T>
RLDECON_KERNEL_INLINE void cut_back(float taken, T& estimate, T& log_growth) {
  if (taken == 1) return;
  const T kept = taken + (1 - taken) * plain_exp(-log_growth);
  estimate *= kept;
  log_growth += rough_log(kept);
}

/// Returns the new estimate, and leaves the step's own log growth in place of the last one's.
template <class T>
RLDECON_KERNEL_INLINE T take_fast_step(FastStep step, T estimate, T& log_growth, T correction) {
  const T wanted = step.momentum * log_growth +
                   step.length * rough_log(at_least(correction, T{} + kLeastFastCorrection));
  log_growth = at_most(at_least(wanted, T{} - kLargestLogGrowth), T{} + kLargestLogGrowth);
  // The limits would hide an overflow. Zero times it is NaN, which the run then reports.
  const T next = estimate * plain_exp(log_growth) + 0.0F * correction;
  return at_least(next, at_most(estimate, T{} + step.floor));
}

/// Updates element `i` and returns the new estimate. T is float, or a vector of floats, in which
/// case `i` counts vectors.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T update_voxel(const UpdateRule& rule, Offset i, T back_projection) {
  T* estimate = reinterpret_cast<T*>(rule.estimate) + i;
  T correction = back_projection;
  if (rule.weight != nullptr) {
    correction = correction * reinterpret_cast<const T*>(rule.weight)[i] + rule.ratio_offset;
  }
  T next = *estimate;
  if (rule.is_fast()) {
    T* previous = reinterpret_cast<T*>(rule.previous) + i;
    T log_growth = *previous;
    cut_back(*rule.factor, next, log_growth);
    next = take_fast_step(rule.fast, next, log_growth, correction);
    *previous = log_growth;
  } else {
    next *= at_least(correction, T{} + rule.lowest_correction);
    if (rule.previous != nullptr) {
      T* previous = reinterpret_cast<T*>(rule.previous) + i;
      const T step = next - *previous;
      *previous = next;
      next = at_least(next + *rule.factor * step, kLeastMomentumShare * next);
    }
  }
  *estimate = next;
  return next;
}

}  // namespace rldecon::kernels
