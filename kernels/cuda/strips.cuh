#pragma once

#include <vector_types.h>

#include <cstdint>

#include "kernels/cuda/dialect.cuh"

namespace rldecon::kernels {

/// Complex planes between a row sweep and a column sweep, as [plane][strip][y][column of the
/// strip]. A column sweep's block moves one strip, which is contiguous. That measured faster than
/// making the rows' share contiguous.
struct Strips {
  float2* bins;
  /// The rows that are stored, a multiple of 4. The grid's other rows are zero going forward and
  /// unwanted coming back.
  int rows;
  int columns;
  /// A strip has 2^shift columns.
  int shift;

  [[nodiscard]] RLDECON_DEVICE float2* at(int plane, int y, int x) const {
    const int column = x & ((1 << shift) - 1);
    return bins + std::int64_t{plane} * (rows * columns) +
           ((x - column) * rows + (y << shift) + column);
  }
};

}  // namespace rldecon::kernels
