#pragma once

#include <optional>
#include <string>

namespace rldecon::app {

/// `encoding` is a name that iconv knows. Nothing if the bytes are not valid in it.
std::optional<std::string> to_utf8(std::string bytes, const char* encoding);

/// A text file as UTF-8 with '\n' for line ends, however an editor saved it. Throws InputError if
/// it is not text.
std::string plain_utf8(std::string bytes);

}  // namespace rldecon::app
