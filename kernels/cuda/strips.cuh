#pragma once

#include <vector_types.h>

#include <cstdint>

#include "kernels/cuda/dialect.cuh"

namespace rldecon::kernels {

constexpr int kStripWidth = 2;

/// Complex planes between a row sweep and a column sweep, as [plane][x / 2][y][x % 2]. A column
/// sweep's block moves one strip, which is contiguous. A row sweep's block moves 4 rows, and so
/// pieces of 64 bytes, the size of a DRAM burst.
struct Strips {
  float2* bins;
  /// The rows that are stored, a multiple of 4. The grid's other rows are zero going forward and
  /// unwanted coming back.
  int rows;
  int columns;

  [[nodiscard]] RLDECON_DEVICE float2* at(int plane, int y, int x) const {
    const std::int64_t strip = std::int64_t{plane} * (columns / kStripWidth) + x / kStripWidth;
    return bins + ((strip * rows + y) * kStripWidth + x % kStripWidth);
  }
};

}  // namespace rldecon::kernels
