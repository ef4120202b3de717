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

/// A mask raises a voxel's weight at most this many times. One that it nearly hides would otherwise
/// grow without bound, to explain a few pixels at the mask's edge.
constexpr float kLargestMaskBoost = 10;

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

/// Turns 1 / s into 1 / max(s, s0 / kLargestMaskBoost), where s0 is the sensitivity without the
/// mask. Returns s0 / s, or 0 for an inactive voxel. Extent: bands x band_size.
struct LimitWeight {
  const float* unmasked_sensitivity;
  float* weight;
  int band_size;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t band, int column) const {
    const std::int64_t i = band * band_size + column;
    const float boost = weight[i] * unmasked_sensitivity[i];
    weight[i] = boost > kLargestMaskBoost ? kLargestMaskBoost / unmasked_sensitivity[i] : weight[i];
    return boost;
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

/// A box of the stored volume, seen as a row-major stack. A crop's or a tile's may reach past a
/// support, where nothing is stored. Extent: (slices * height) x width.
struct VolumeWindow {
  VolumeLayout layout;
  std::int64_t first_slice;
  int top;
  int left;
  int height;
  int width;
  int stored_height;
  int stored_width;

  [[nodiscard]] RLDECON_KERNEL_INLINE bool is_stored(std::int64_t z, int y, int x) const {
    return first_slice + z >= 0 && first_slice + z < layout.slices && top + y >= 0 &&
           top + y < stored_height && left + x >= 0 && left + x < stored_width;
  }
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
    if (!window.is_stored(row / window.height, static_cast<int>(row % window.height), column))
      return;
    const std::int64_t i = window.offset(row, column);
    const float gain = gains != nullptr ? gains[window.slice(row)] : 1.0F;
    const float value = at_least(source[row * window.width + column], lowest) * gain;
    volume[i] = weight == nullptr || weight[i] > 0 ? value : 0.0F;
  }
};

/// A box of the result, in the user's units: the voxels times a factor for each slice, and 0 where
/// none is stored.
struct ResultView {
  VolumeWindow window;
  const float* voxels;
  const float* factors;
  /// Null, or the window's corner in a row-major stack that is 0 wherever the result is to be.
  const float* filled;
  std::int64_t filled_height;
  std::int64_t filled_width;

  [[nodiscard]] RLDECON_KERNEL_INLINE float at(std::int64_t z, int y, int x) const {
    if (!window.is_stored(z, y, x)) return 0;
    if (filled != nullptr && filled[(z * filled_height + y) * filled_width + x] == 0) return 0;
    const std::int64_t slice = window.first_slice + z;
    return voxels[window.layout.offset(slice, window.top + y, window.left + x)] * factors[slice];
  }
};

/// target = result, row-major.
struct ExportVolume {
  ResultView result;
  float* target;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const int height = result.window.height;
    target[row * result.window.width + column] =
        result.at(row / height, static_cast<int>(row % height), column);
  }
};

}  // namespace rldecon::kernels
