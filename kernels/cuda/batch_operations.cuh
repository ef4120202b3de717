#pragma once

#include <cstdint>

#include "kernels/cuda/bin.cuh"
#include "kernels/cuda/voxel.cuh"

// What the cuFFT engine does between transforms, to a batch of kernels at a time. These are
// operations for MapKernel. Bytes moved are in units of one kernel's volume.
namespace rldecon::kernels {

/// A batch of spectra, one after the other. Operations on it have the extent runs x kRun.
struct SpectrumBatch {
  /// Bins in a row of the extent. The spectrum's own rows have an odd length, which would leave
  /// every warp straddling cache lines.
  static constexpr int kRun = 256;

  std::int64_t bins;
  int count;
};

/// sum = (or +=) sum over k of spectra[k] * kernels[k]. Moves 2 a kernel.
struct MultiplyAndSum {
  SpectrumBatch batch;
  const float2* spectra;
  const float2* kernels;
  bool accumulate;
  float2* sum;

  RLDECON_DEVICE void operator()(std::int64_t run, int place) const {
    const std::int64_t bin = run * SpectrumBatch::kRun + place;
    if (bin >= batch.bins) return;
    Bin total = accumulate ? to_bin(load(sum + bin)) : Bin{0, 0};
    for (int k = 0; k < batch.count; ++k) {
      const std::int64_t i = k * batch.bins + bin;
      total = total + times(to_bin(load(spectra + i)), to_bin(load(kernels + i)));
    }
    store(sum + bin, to_float2(total));
  }
};

/// spectra[k] = ratio * conj(kernels[k]). Moves 2 a kernel.
struct MultiplyByConjugate {
  SpectrumBatch batch;
  const float2* ratio;
  const float2* kernels;
  float2* spectra;

  RLDECON_DEVICE void operator()(std::int64_t run, int place) const {
    const std::int64_t bin = run * SpectrumBatch::kRun + place;
    if (bin >= batch.bins) return;
    const Bin value = to_bin(load(ratio + bin));
    for (int k = 0; k < batch.count; ++k) {
      const std::int64_t i = k * batch.bins + bin;
      store(spectra + i, to_float2(times_conjugate(value, to_bin(load(kernels + i)))));
    }
  }
};

/// target = scale * the leading columns of source. Extent: the target.
struct ScaleSpectrum {
  const float2* source;
  int source_width;
  float scale;
  float2* target;
  int width;

  RLDECON_DEVICE void operator()(std::int64_t row, int column) const {
    const float2 value = load(source + (row * source_width + column));
    store(target + (row * width + column), float2{scale * value.x, scale * value.y});
  }
};

/// Places row-major boxes at the corners of row-major grids. Operations that use it have the
/// extent (kernels * grid depth * grid height) x grid width.
struct BoxInGrid {
  static constexpr std::int64_t kOutside = -1;

  int grid_depth;
  int grid_height;
  int grid_width;
  int box_depth;
  int box_height;
  int box_width;

  [[nodiscard]] RLDECON_DEVICE std::int64_t pixel(std::int64_t row, int x) const {
    return row * grid_width + x;
  }

  [[nodiscard]] RLDECON_DEVICE std::int64_t voxel(std::int64_t row, int x) const {
    const std::int64_t slice = row / grid_height;
    const std::int64_t y = row % grid_height;
    const std::int64_t z = slice % grid_depth;
    if (z >= box_depth || y >= box_height || x >= box_width) return kOutside;
    return ((slice / grid_depth * box_depth + z) * box_height + y) * box_width + x;
  }
};

/// grids = the volume, and 0 around it. Moves 2 a kernel.
struct PadVolume {
  BoxInGrid place;
  const float* volume;
  float* grids;

  RLDECON_DEVICE void operator()(std::int64_t row, int x) const {
    const std::int64_t i = place.voxel(row, x);
    store(grids + place.pixel(row, x), i == BoxInGrid::kOutside ? 0.0F : load(volume + i));
  }
};

/// volume = the boxes of `grids`. Moves 2 a kernel.
struct CropVolume {
  BoxInGrid place;
  const float* grids;
  float* volume;

  RLDECON_DEVICE void operator()(std::int64_t row, int x) const {
    const std::int64_t i = place.voxel(row, x);
    if (i != BoxInGrid::kOutside) store(volume + i, load(grids + place.pixel(row, x)));
  }
};

/// Applies `rule` to the back-projections in `grids`, and if `pad` leaves there what PadVolume
/// would. Moves 3 a kernel, and 1 more to pad.
struct UpdateVolume {
  BoxInGrid place;
  UpdateRule rule;
  std::int64_t first_voxel;
  bool pad;
  float* grids;

  RLDECON_DEVICE void operator()(std::int64_t row, int x) const {
    float* pixel = grids + place.pixel(row, x);
    float next = 0;
    if (const std::int64_t voxel = place.voxel(row, x); voxel != BoxInGrid::kOutside) {
      const std::int64_t i = first_voxel + voxel;
      next = update_fetched(rule, i, fetch_voxel(rule, i), fetch_factor(rule), load(pixel));
    }
    if (pad) store(pixel, next);
  }
};

}  // namespace rldecon::kernels
