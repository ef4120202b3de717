#pragma once

#include <cufft.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace cuda_double {

/// Where a batch's elements lie: (b, z, y, x) is at b * distance + ((z * e[1] + y) * e[2] + x) *
/// stride.
struct DataLayout {
  std::array<long long, 3> sides;
  std::array<long long, 3> embedding;
  long long stride = 1;
  long long distance = 0;

  [[nodiscard]] long long size() const { return sides[0] * sides[1] * sides[2]; }
  /// Where row `row` of `batch` starts, counting rows through both slow axes.
  [[nodiscard]] long long row_start(long long batch, long long row) const {
    return batch * distance +
           (row / sides[1] * embedding[1] + row % sides[1]) * embedding[2] * stride;
  }
  /// Elements from the first to the last.
  [[nodiscard]] long long span(long long batches) const {
    return row_start(batches - 1, sides[0] * sides[1] - 1) + (sides[2] - 1) * stride + 1;
  }
};

/// One execution of a cuFFT plan.
struct Transform {
  bool forward = true;
  long long batches = 1;
  DataLayout real;
  DataLayout complex;
  float* reals = nullptr;
  cufftComplex* bins = nullptr;
};

/// Computes it with FFTW, and adds noise that depends only on the plan and the place in it.
void run_transform(const Transform& transform);

}  // namespace cuda_double
