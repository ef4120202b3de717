#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable.hpp"
#include "kernels/volume_layout.hpp"

namespace rldecon::kernels {

/// The largest total-variation weight. The curvature term is at most 3 + sqrt(3), so below this
/// the update's divisor stays above a half.
constexpr float kLargestTvWeight = 0.1F;

/// regularised = dividend / (1 - strength * div(grad x / |grad x|)), after Dey et al. (2006).
/// Gradients are forward differences, and zero towards a face of the volume or an inactive voxel.
/// Extent: (slices * height) x width.
struct TotalVariationWeight {
  VolumeLayout layout;
  int height;
  int width;
  const float* estimate;
  /// Null where it is 1 everywhere.
  const float* weight;
  /// The weight or the estimate, since the update multiplies by both. Null counts as 1.
  const float* dividend;
  float strength;
  float* regularised;

  struct Direction {
    float z = 0;
    float y = 0;
    float x = 0;
  };

  [[nodiscard]] RLDECON_KERNEL_INLINE bool active(std::int64_t i) const {
    return weight == nullptr || weight[i] > 0;
  }

  [[nodiscard]] RLDECON_KERNEL_INLINE float rise(float from, std::int64_t z, int y, int x) const {
    if (z == layout.slices || y == height || x == width) return 0;
    const std::int64_t i = layout.offset(z, y, x);
    return active(i) ? estimate[i] - from : 0.0F;
  }

  [[nodiscard]] RLDECON_KERNEL_INLINE Direction uphill(std::int64_t z, int y, int x) const {
    if (z < 0 || y < 0 || x < 0) return {};
    const std::int64_t i = layout.offset(z, y, x);
    if (!active(i)) return {};
    const float here = estimate[i];
    Direction d{rise(here, z + 1, y, x), rise(here, z, y + 1, x), rise(here, z, y, x + 1)};
    // Differences within a thousandth of the voxel's value count as flat, or rounding noise would
    // have a direction. Dividing by `size` first keeps the squares in range at any scale.
    constexpr float kFlat = 1e-3F;
    constexpr float kNegligible = 1e-30F;
    const float flat = kFlat * here;
    const float size = fabsf(d.z) + fabsf(d.y) + fabsf(d.x) + flat;
    if (size < kNegligible) return {};
    const float shrink = 1 / size;
    d = {d.z * shrink, d.y * shrink, d.x * shrink};
    const float softening = flat * shrink;
    const float unit = 1 / sqrtf(d.z * d.z + d.y * d.y + d.x * d.x + softening * softening);
    return {d.z * unit, d.y * unit, d.x * unit};
  }

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int x) const {
    const std::int64_t z = row / height;
    const int y = static_cast<int>(row % height);
    const Direction here = uphill(z, y, x);
    const float curvature = (here.z - uphill(z - 1, y, x).z) + (here.y - uphill(z, y - 1, x).y) +
                            (here.x - uphill(z, y, x - 1).x);
    const std::int64_t i = layout.offset(z, y, x);
    regularised[i] = (dividend != nullptr ? dividend[i] : 1.0F) / (1 - strength * curvature);
  }
};

}  // namespace rldecon::kernels
