#pragma once

#include <string>
#include <string_view>

namespace rldecon {

/// With each control character but the line end spelled out, since a file's name or metadata must
/// not be able to send commands to a terminal. JSON stays JSON of the same meaning.
inline std::string printable(std::string_view text) {
  std::string safe;
  // The bytes that a UTF-8 character still lacks. Outside one, 80 to 9f are Latin-1's controls.
  int lacking = 0;
  for (const unsigned char code : text) {
    const bool continues = lacking > 0 && code >= 0x80 && code < 0xc0;
    lacking = continues ? lacking - 1 : code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc2 ? 1 : 0;
    const bool is_c1 = code >= 0x80 && code < 0xa0 && (!continues || safe.back() == '\xc2');
    if (is_c1 && continues) safe.pop_back();
    if (!is_c1 && code != 0x7f && (code >= ' ' || code == '\n')) {
      safe += static_cast<char>(code);
      continue;
    }
    constexpr std::string_view kDigits = "0123456789abcdef";
    safe += std::string(continues || code == 0x7f ? "\\u00" : "\\x") + kDigits[code / 16] +
            kDigits[code % 16];
  }
  return safe;
}

}  // namespace rldecon
