#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rldecon::app {

inline constexpr std::uint32_t kLastCodePoint = 0x10FFFF;

std::string utf8_of(std::uint32_t code_point);

/// A text file as UTF-8 with '\n' for line ends, however an editor saved it. Throws InputError if
/// it is not text.
std::string plain_utf8(std::string_view bytes);

}  // namespace rldecon::app
