#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "rldecon/stack.hpp"
#include "src/formats/sample_type.hpp"

namespace rldecon::io {

struct NpyHeader {
  SampleType type;
  std::endian order = std::endian::little;
  bool fortran_order = false;
  std::vector<Index> shape;
  /// Where the samples start. Set by parsing, and ignored by formatting.
  std::size_t data_offset = 0;
};

/// No header of a plain array is longer: version 1 of the format cannot say more.
inline constexpr std::size_t kMaxNpyHeaderBytes = 10 + 65535;

/// The type that a code of NumPy's names, such as "<u2", whatever its byte order. Throws Malformed.
SampleType parse_npy_type(std::string_view text);

/// Parses the start of a .npy file. Throws Malformed.
NpyHeader parse_npy_header(std::string_view bytes);

/// The start of a .npy file, padded to a multiple of `alignment`.
std::string format_npy_header(const NpyHeader& header, std::size_t alignment);

}  // namespace rldecon::io
