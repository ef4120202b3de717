#pragma once

#include <cfloat>
#include <cstdint>

#include "kernels/pointwise/volume.hpp"
#include "kernels/portable.hpp"

// Operations that reduce a finished volume to what is wanted of it. None uses atomics, so the same
// volume gives the same bits.
namespace rldecon::kernels {

/// image = the maximum of `count` slices from `first` on, and of the image itself if `continues`.
/// Extent: height x width.
struct MaximumAlongZ {
  ResultView result;
  std::int64_t first;
  std::int64_t count;
  bool continues;
  float* image;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    float* pixel = image + row * result.window.width + column;
    float largest = continues ? *pixel : -FLT_MAX;
    for (std::int64_t z = first; z < first + count; ++z) {
      largest = at_least(result.at(z, static_cast<int>(row), column), largest);
    }
    *pixel = largest;
  }
};

/// One voxel's statistics over some frames.
struct Moments {
  double mean;
  /// The sum of squared distances from the mean.
  double squares;
  double maximum;
};

struct FrameCount {
  double frames;
  /// The latest frame's share of the mean, or 0 if it is left out.
  double share;
};

/// Counts a frame unless its volume's total is not finite, which the host learns only later. A null
/// total counts as finite. Extent: 1 x 1.
struct CountFrame {
  const double* total;
  FrameCount* count;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t /*row*/, int /*column*/) const {
    const bool finite = total == nullptr || (*total >= -DBL_MAX && *total <= DBL_MAX);
    count->share = finite ? 1 / ++count->frames : 0;
  }
};

/// Welford's update, which stays accurate however small the deviation is beside the mean. Moves 52
/// bytes a voxel. Extent: (depth * height) x width.
struct AddToMoments {
  ResultView result;
  const FrameCount* count;
  Moments* moments;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t row, int column) const {
    const double share = count->share;
    if (share == 0) return;
    const int height = result.window.height;
    const double value = result.at(row / height, static_cast<int>(row % height), column);
    Moments& voxel = moments[row * result.window.width + column];
    const Moments before = share == 1 ? Moments{value, 0, value} : voxel;
    const double mean = before.mean + (value - before.mean) * share;
    voxel = {mean, before.squares + (value - before.mean) * (value - mean),
             at_least(value, before.maximum)};
  }
};

/// Neighbouring voxels of one row.
struct VoxelRun {
  int z;
  int y;
  int x;
  int length;
};

/// sums[i] = the sum over runs[i]. Extent: runs x 1.
struct SumRuns {
  ResultView result;
  const VoxelRun* runs;
  double* sums;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t i, int /*column*/) const {
    const VoxelRun run = runs[i];
    double sum = 0;
    for (int x = run.x; x < run.x + run.length; ++x) sum += result.at(run.z, run.y, x);
    sums[i] = sum;
  }
};

/// sums[i] = the sum of the values from starts[i] up to starts[i + 1]. Extent: segments x 1.
struct SumSegments {
  const double* values;
  const std::int64_t* starts;
  double* sums;

  RLDECON_KERNEL_INLINE void operator()(std::int64_t i, int /*column*/) const {
    double sum = 0;
    for (std::int64_t k = starts[i]; k < starts[i + 1]; ++k) sum += values[k];
    sums[i] = sum;
  }
};

}  // namespace rldecon::kernels
