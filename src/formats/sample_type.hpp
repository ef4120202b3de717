#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string>
#include <variant>

namespace rldecon::io {

/// How a file stores one number.
struct SampleType {
  enum class Kind { unsigned_integer, signed_integer, floating };
  Kind kind = Kind::floating;
  /// Not a power of two for packed integers.
  int bits = 32;

  static SampleType integer(bool is_signed, int bits) {
    return {is_signed ? Kind::signed_integer : Kind::unsigned_integer, bits};
  }
  static SampleType real(int bits) { return {Kind::floating, bits}; }
  /// The size of the smallest machine type that holds it.
  [[nodiscard]] std::size_t bytes() const {
    return std::bit_ceil(static_cast<std::size_t>(bits + 7) / 8);
  }
  bool operator==(const SampleType&) const = default;
};

/// NumPy's name for the type that holds it: "uint16" for 12 packed bits.
std::string to_string(SampleType type);

/// Where a reader puts what it reads: floats to compute with, or doubles for exact statistics.
class Samples {
 public:
  template <class Sample>
  Samples(std::span<Sample> samples) : samples_(samples) {}

  /// Calls `action` with the span of floats or doubles.
  template <class Action>
  decltype(auto) visit(const Action& action) const {
    return std::visit(action, samples_);
  }
  [[nodiscard]] Samples part(std::size_t first, std::size_t count) const {
    return visit([&](auto samples) { return Samples(samples.subspan(first, count)); });
  }
  /// Fills them from every `stride`-th sample of `stored`, each type.bytes() long.
  void convert(const std::byte* stored, SampleType type, std::endian order = std::endian::native,
               std::size_t stride = 1) const;

 private:
  std::variant<std::span<float>, std::span<double>> samples_;
};

}  // namespace rldecon::io
