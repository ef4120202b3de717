#include "apps/cli/text_encoding.hpp"

#include <iconv.h>

#include "rldecon/error.hpp"

namespace rldecon::app {

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  // No character takes more than twice as many bytes in UTF-8.
  std::string text(2 * bytes.size(), '\0');
  char* source = bytes.data();
  char* target = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  return unread == 0 ? std::optional(text.erase(text.size() - room)) : std::nullopt;
}

std::string plain_utf8(std::string bytes) {
  // Without a byte order mark, UTF-16 shows by the zero half of its first, ASCII, character.
  const bool little = bytes.starts_with("\xFF\xFE") || bytes.find('\0') == 1;
  if (little || bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) {
    // A tool that knows nothing of UTF-16 may have added a line end of one byte.
    bytes.resize(bytes.size() / 2 * 2);
    bytes = to_utf8(bytes, little ? "UTF-16LE" : "UTF-16BE").value_or(std::string(1, '\0'));
  }
  std::string text;
  char previous = '\n';
  for (const char letter : bytes) {
    if (letter == '\0') throw InputError("it is not a text file; save it as UTF-8");
    if (letter != '\n' || previous != '\r') text += letter == '\r' ? '\n' : letter;
    previous = letter;
  }
  return text;
}

}  // namespace rldecon::app
