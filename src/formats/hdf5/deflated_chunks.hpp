#pragma once

#include <array>

#include "src/formats/hdf5/array.hpp"

namespace rldecon::io {

/// A box of an HDF5 array.
struct Hyperslab {
  std::vector<hsize_t> start;
  std::vector<hsize_t> count;
};

/// Inflates a gzip dataset's chunks outside the HDF5 library, which serves one thread at a time.
class DeflatedChunks {
 public:
  /// Is given `count` stored samples of a row, and the place of the first within the box.
  using RowUser = std::function<void(Index place, const std::byte* samples, Index count)>;

  /// Nothing unless the samples are of a native type, and only deflated or shuffled and deflated.
  /// Hold an hdf5::Lock. `array` must outlive the result.
  static std::optional<DeflatedChunks> of(const Hdf5Array& array);

  /// Several threads call `use` at once. False if a chunk is missing, damaged or stored in another
  /// way, which leaves the box to the library. Do not hold an hdf5::Lock.
  [[nodiscard]] bool read(const Hyperslab& box, int threads, const RowUser& use);

 private:
  DeflatedChunks(const Hdf5Array& array, bool shuffled);
  [[nodiscard]] bool fetch(const std::vector<hsize_t>& corner,
                           std::vector<std::byte>& stored) const;
  void serve_rows(const Hyperslab& box, const std::vector<hsize_t>& corner, const std::byte* chunk,
                  const RowUser& use) const;

  const Hdf5Array* array_;
  bool shuffled_;
  std::size_t sample_bytes_;
  std::size_t chunk_bytes_;
  /// For each thread, a chunk as stored and as inflated.
  std::vector<std::array<std::vector<std::byte>, 2>> buffers_;
};

}  // namespace rldecon::io
