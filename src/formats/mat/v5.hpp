#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "src/formats/file.hpp"

namespace rldecon::io {

/// The outline of a MATLAB v5 file. matio reads on past the end of an array that is shorter than
/// its shape, and ignores the checksum of a compressed one, so both are checked here.
class MatV5Outline {
 public:
  /// Throws InputError if the file is truncated, or if a struct, a cell or a sparse matrix is
  /// damaged, because matio allocates for those as soon as it lists them.
  explicit MatV5Outline(File file);

  /// Throws Malformed unless the variable at `position` holds what it claims, intact.
  void check_variable(std::size_t position) const;
  [[nodiscard]] const File& file() const { return file_; }

 private:
  File file_;
  std::endian order_ = std::endian::little;
  /// Where each variable begins.
  std::vector<std::uint64_t> offsets_;
};

}  // namespace rldecon::io
