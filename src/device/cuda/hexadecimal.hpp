#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace rldecon::cuda {

inline std::string hexadecimal(std::span<const std::byte> bytes) {
  constexpr const char* kDigits = "0123456789abcdef";
  std::string text;
  for (const std::byte byte : bytes) {
    text += {kDigits[std::to_integer<int>(byte) / 16], kDigits[std::to_integer<int>(byte) % 16]};
  }
  return text;
}

}  // namespace rldecon::cuda
