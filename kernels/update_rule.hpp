#pragma once

#include "kernels/portable.hpp"

namespace rldecon::kernels {

/// Momentum may shrink a voxel to this share of its plain update and no further. A voxel that
/// reached zero could never grow again.
constexpr float kLeastMomentumShare = 0.25F;

/// What an engine does to each voxel with its back-projected ratio. All pointers are device
/// memory, and the volumes share the engine's layout.
struct UpdateRule {
  float* estimate = nullptr;
  /// 1 / sensitivity, or null where that is 1 everywhere.
  const float* weight = nullptr;
  /// The last update before momentum was added, or null without momentum.
  float* previous = nullptr;
  /// One value, read when the kernel runs. Set whenever `previous` is.
  const float* momentum = nullptr;
  /// The correction is raised to this: 0, or -infinity for the unguarded conventions.
  float lowest_correction = 0;
  /// Added to a weighted back-projection, to make up for what was taken off the ratio.
  float ratio_offset = 0;
};

/// Updates element `i` and returns the new estimate. T is float, or a vector of floats, in which
/// case `i` counts vectors.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T update_voxel(const UpdateRule& rule, Offset i, T back_projection) {
  T* estimate = reinterpret_cast<T*>(rule.estimate) + i;
  T correction = back_projection;
  if (rule.weight != nullptr) {
    correction = correction * reinterpret_cast<const T*>(rule.weight)[i] + rule.ratio_offset;
  }
  T next = *estimate * at_least(correction, T{} + rule.lowest_correction);
  if (rule.previous != nullptr) {
    T* previous = reinterpret_cast<T*>(rule.previous) + i;
    const T step = next - *previous;
    *previous = next;
    next = at_least(next + *rule.momentum * step, kLeastMomentumShare * next);
  }
  *estimate = next;
  return next;
}

}  // namespace rldecon::kernels
