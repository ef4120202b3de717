#include "src/formats/sample_type.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace rldecon::io {
namespace {

/// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
struct Half {
  std::uint16_t bits;

  operator float() const {
    const unsigned exponent = (bits >> 10U) & 31U;
    const unsigned fraction = bits & 1023U;
    // Subnormal halves are normal floats, so this holds where denormals are flushed too.
    const float magnitude =
        exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                      : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23U |
                                             fraction << 13U);
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }
};

template <class Stored, class Sample>
void convert_from(const std::byte* stored, std::endian order, std::size_t stride,
                  std::span<Sample> samples) {
  const auto convert = [&](auto swapped, std::size_t step) {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      std::array<std::byte, sizeof(Stored)> bytes;
      std::memcpy(bytes.data(), stored + i * step * sizeof(Stored), sizeof(Stored));
      if constexpr (swapped) std::ranges::reverse(bytes);
      samples[i] = static_cast<Sample>(std::bit_cast<Stored>(bytes));
    }
  };
  if (order != std::endian::native) return convert(std::true_type(), stride);
  // A constant step lets the compiler vectorise the usual case.
  if (stride == 1) return convert(std::false_type(), 1);
  convert(std::false_type(), stride);
}

}  // namespace

std::string to_string(SampleType type) {
  const std::string bits = std::to_string(8 * type.bytes());
  if (type.kind == SampleType::Kind::floating) return "float" + bits;
  if (type.kind == SampleType::Kind::signed_integer) return "int" + bits;
  return type.bits == 1 ? "bool" : "uint" + bits;
}

void Samples::convert(const std::byte* stored, SampleType type, std::endian order,
                      std::size_t stride) const {
  const auto convert_by_size = [&]<class... Stored>(Stored... /*candidates*/) {
    visit([&](auto samples) {
      ((sizeof(Stored) == type.bytes() ? convert_from<Stored>(stored, order, stride, samples)
                                       : void()),
       ...);
    });
  };
  switch (type.kind) {
    case SampleType::Kind::unsigned_integer:
      return convert_by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
    case SampleType::Kind::signed_integer:
      return convert_by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
    case SampleType::Kind::floating:
      return convert_by_size(Half{}, float{}, double{});
  }
}

}  // namespace rldecon::io
