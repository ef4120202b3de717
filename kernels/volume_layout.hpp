#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace rldecon::kernels {

/// Where an engine keeps each voxel. A slice is one 2D image of the volume. Its rows are stored in
/// bands of 2^band_shift, a band column by column, and the columns in an order that suits the
/// engine. With band_shift 0 and no column order, that is plain row-major.
///
/// A band may end in padding. Engines ignore it, as long as it holds values like its neighbours'
/// or zeros, and a back-projection leaves it at zero, give or take rounding.
struct VolumeLayout {
  std::int64_t slices = 0;
  int bands_per_slice = 0;
  int band_shift = 0;
  /// Floats from one band to the next.
  int band_size = 0;
  /// Each column's place in a band, in device memory, or null for their natural order.
  const int* column_order = nullptr;

  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t bands() const {
    return slices * bands_per_slice;
  }
  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t size() const { return bands() * band_size; }

  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t offset(std::int64_t slice, int y, int x) const {
    return offset_in_order(slice, y, column_order != nullptr ? column_order[x] : x);
  }
  /// The same for the column that has this place in its band.
  [[nodiscard]] RLDECON_KERNEL_INLINE std::int64_t offset_in_order(std::int64_t slice, int y,
                                                                   int column) const {
    const std::int64_t band = slice * bands_per_slice + (y >> band_shift);
    return band * band_size + (column << band_shift) + (y & ((1 << band_shift) - 1));
  }
};

}  // namespace rldecon::kernels
