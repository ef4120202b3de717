#include "apps/cli/text_encoding.hpp"

#include "rldecon/error.hpp"

namespace rldecon::app {
namespace {

std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? first + 256U * second : 256U * first + second;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    const bool starts_pair = code >= 0xD800 && code < 0xDC00 && at + 3 < bytes.size();
    if (starts_pair) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    text += utf8_of(code);
  }
  return text;
}

/// Without a byte order mark, UTF-16 shows by the zero half of its first, ASCII, character.
std::string decoded(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

}  // namespace

std::string utf8_of(std::uint32_t code_point) {
  if (code_point < 0x80) return {static_cast<char>(code_point)};
  // Each byte after the first holds 6 bits, and leaves the first room for one bit fewer.
  std::string tail;
  std::uint32_t room = 0x3F;
  for (; code_point > room; code_point >>= 6U, room >>= 1U) {
    tail.insert(tail.begin(), static_cast<char>(0x80U | (code_point & 0x3FU)));
  }
  return static_cast<char>((~room << 1U) | code_point) + tail;
}

std::string plain_utf8(std::string_view bytes) {
  std::string text;
  char previous = '\n';
  for (const char letter : decoded(bytes)) {
    if (letter == '\0') throw InputError("it is not a text file; save it as UTF-8");
    if (letter != '\n' || previous != '\r') text += letter == '\r' ? '\n' : letter;
    previous = letter;
  }
  return text;
}

}  // namespace rldecon::app
