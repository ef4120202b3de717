#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string>

namespace rldecon::io {

/// How a file stores one number.
struct SampleType {
  enum class Kind { unsigned_integer, signed_integer, floating };
  Kind kind = Kind::floating;
  /// Not a power of two for packed integers.
  int bits = 32;

  /// The size of the smallest machine type that holds it.
  [[nodiscard]] std::size_t bytes() const {
    return std::bit_ceil(static_cast<std::size_t>(bits + 7) / 8);
  }
  bool operator==(const SampleType&) const = default;
};

/// NumPy's name for the type that holds it: "uint16" for 12 packed bits.
std::string to_string(SampleType type);

/// Converts every `stride`-th sample of `stored`, each type.bytes() long, until `samples` is full.
/// `Sample` is float or double.
template <class Sample>
void convert_samples(const std::byte* stored, SampleType type, std::endian order,
                     std::size_t stride, std::span<Sample> samples);

}  // namespace rldecon::io
