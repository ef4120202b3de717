#pragma once

#include "kernels/elementary.hpp"
#include "kernels/portable.hpp"

namespace rldecon::kernels {

/// Momentum may shrink a voxel to this share of its plain update and no further. A voxel that
/// reached zero could never grow again.
constexpr float kLeastMomentumShare = 0.25F;

/// A step of the fast method: log growth = momentum * the last one + length * log correction.
struct FastStep {
  float momentum = 0;
  /// 0 for the other methods.
  float length = 0;
  /// No voxel falls below this, so that it can recover and is never denormal. Zeros stay zeros.
  float floor = 0;

  // These two never vary. Against a constant, GCC compares and blends where a maximum would do.
  /// Keeps the logarithm of the plain update finite.
  float least_correction = 1e-6F;
  /// A voxel grows or shrinks at most eightfold in one step.
  float largest_log_growth = 2.07944154F;
};

/// What an engine does to each voxel with its back-projected ratio. All pointers are device
/// memory, and the volumes share the engine's layout.
struct UpdateRule {
  float* estimate = nullptr;
  /// 1 / sensitivity, or null where that is 1 everywhere.
  const float* weight = nullptr;
  /// With momentum, the last update before that was added. With the fast method, the logarithm of
  /// the voxel's growth in the last step. Otherwise null.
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

/// Takes a voxel back to `taken` of its last step, along a straight line. Most steps stand whole,
/// and `taken` is the same for all voxels, so the branch costs nothing.
template <class T>
RLDECON_KERNEL_INLINE void cut_back(float taken, T& estimate, T& log_growth) {
  if (taken == 1) return;
  const T growth = plain_exp(log_growth);
  const T kept = 1 + taken * (growth - 1);
  estimate *= rough_quotient(kept, growth);
  log_growth = rough_log(kept);
}

/// Element `i` of a volume. Here and below, T is float, or a vector of floats, in which case `i`
/// counts vectors.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T& voxel_at(float* volume, Offset i) {
  return reinterpret_cast<T*>(volume)[i];
}

template <class T, class Offset>
RLDECON_KERNEL_INLINE T weighted(const UpdateRule& rule, Offset i, T back_projection) {
  if (rule.weight == nullptr) return back_projection;
  return back_projection * reinterpret_cast<const T*>(rule.weight)[i] + rule.ratio_offset;
}

/// The first half of a fast update: cuts the last step back to `taken`, and leaves the new step's
/// log growth in its place.
template <class T, class Offset>
RLDECON_KERNEL_INLINE void choose_growth(const UpdateRule& rule, float taken, Offset i,
                                         T back_projection) {
  const T correction =
      at_least(weighted(rule, i, back_projection), T{} + rule.fast.least_correction);
  T estimate = voxel_at<T>(rule.estimate, i);
  T last = voxel_at<T>(rule.previous, i);
  cut_back(taken, estimate, last);
  const T wanted = rule.fast.momentum * last + rule.fast.length * rough_log(correction);
  const T limit = T{} + rule.fast.largest_log_growth;
  voxel_at<T>(rule.previous, i) = at_most(at_least(wanted, -limit), limit);
  // The limits would hide an overflow. Zero times it is NaN, which the run then reports.
  voxel_at<T>(rule.estimate, i) = estimate + 0.0F * back_projection;
}

/// The second half, which returns the new estimate.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T apply_growth(const UpdateRule& rule, Offset i) {
  T& estimate = voxel_at<T>(rule.estimate, i);
  const T growth = plain_exp(voxel_at<T>(rule.previous, i));
  return estimate = at_least(estimate * growth, at_most(estimate, T{} + rule.fast.floor));
}

/// The update of the plain method, with or without momentum. Returns the new estimate.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T multiply_voxel(const UpdateRule& rule, Offset i, T back_projection) {
  T& estimate = voxel_at<T>(rule.estimate, i);
  T next = estimate * at_least(weighted(rule, i, back_projection), T{} + rule.lowest_correction);
  if (rule.previous != nullptr) {
    T& previous = voxel_at<T>(rule.previous, i);
    const T step = next - previous;
    previous = next;
    next = at_least(next + *rule.factor * step, kLeastMomentumShare * next);
  }
  return estimate = next;
}

/// Updates element `i` by any method, and returns the new estimate.
template <class T, class Offset>
RLDECON_KERNEL_INLINE T update_voxel(const UpdateRule& rule, Offset i, T back_projection) {
  if (!rule.is_fast()) return multiply_voxel(rule, i, back_projection);
  choose_growth(rule, *rule.factor, i, back_projection);
  return apply_growth<T>(rule, i);
}

}  // namespace rldecon::kernels
