#pragma once

#include <cstdint>

#include "kernels/portable.hpp"
#include "kernels/volume_layout.hpp"

// Operations on whole volumes. `gains` has a factor for each slice: the solver works with kernels
// that sum to 1, so it holds the user's volume times the sum of the user's kernel.
namespace rldecon::kernels {

/// Voxels that send less than this share of their light to measured pixels stay 0, because their
/// sensitivity is mostly float32 noise. A higher floor drops the many faint voxels that make up a
/// widefield PSF's haze, and the faces of the stack then brighten to explain that light.
constexpr float kSensitivityFloor = 1e-5F;

/// estimate = level * gain where the weight is positive, else 0. Extent: bands x band_size.
struct FillActive {
  VolumeLayout layout;
  /// Null where every voxel is active.
  const float* weight;
  const float* gains;
  float level;
  float* estimate;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * layout.band_size + column;
    const float value = level * gains[band / layout.bands_per_slice];
    estimate[i] = weight == nullptr || weight[i] > 0 ? value : 0.0F;
  }
};

/// Turns a sensitivity s into 1 / s, or 0 outside the support or under the floor.
/// Extent: bands x band_size.
struct SensitivityToWeight {
  VolumeLayout layout;
  /// 0 or 1 for each voxel of one kernel's volume, in the same layout, or null.
  const float* support;
  std::int64_t support_bands;
  float* weight;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * layout.band_size + column;
    const bool inside =
        support == nullptr || support[(band % support_bands) * layout.band_size + column] > 0;
    weight[i] = inside && weight[i] > kSensitivityFloor ? 1 / weight[i] : 0.0F;
  }
};

/// The light that a voxel of 1 puts on the pixels in the fit, if it is active: its sensitivity.
/// Extent: bands x band_size.
struct UniformLight {
  VolumeLayout layout;
  const float* weight;
  const float* gains;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t band, int column) const {
    const float w = weight[band * layout.band_size + column];
    return w > 0 ? gains[band / layout.bands_per_slice] / w : 0.0F;
  }
};

/// estimate = keep * last + `flat`, on active voxels. `last` may be the estimate itself.
/// Extent: bands x band_size.
struct Rewarm {
  FillActive flat;
  const float* last;
  float keep;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * flat.layout.band_size + column;
    const float kept = flat.weight == nullptr || flat.weight[i] > 0 ? keep * last[i] : 0.0F;
    flat(band, column);
    flat.estimate[i] += kept;
  }
};

/// A box of the stored volume, seen as a row-major stack. Extent: (slices * height) x width.
struct VolumeWindow {
  VolumeLayout layout;
  std::int64_t first_slice;
  int top;
  int left;
  int height;
  int width;

  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t slice(std::int64_t row) const {
    return first_slice + row / height;
  }
  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t offset(std::int64_t row, int column) const {
    return layout.offset(slice(row), top + static_cast<int>(row % height), left + column);
  }
};

/// volume = max(source, lowest) * gain, or 0 where the weight is. Null gains or weights count as 1.
struct ImportVolume {
  VolumeWindow window;
  const float* source;
  float lowest;
  const float* gains;
  const float* weight;
  float* volume;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const std::int64_t i = window.offset(row, column);
    const float gain = gains != nullptr ? gains[window.slice(row)] : 1.0F;
    const float value = at_least(source[row * window.width + column], lowest) * gain;
    volume[i] = weight == nullptr || weight[i] > 0 ? value : 0.0F;
  }
};

/// target = volume * factor, with a factor for each slice.
struct ExportVolume {
  VolumeWindow window;
  const float* volume;
  const float* factors;
  float* target;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    target[row * window.width + column] =
        volume[window.offset(row, column)] * factors[window.slice(row)];
  }
};

}  // namespace rldecon::kernels
