#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rldecon::app {

/// One `key = value` of an options file. An array gives several values.
struct ConfigEntry {
  int line = 0;
  /// In lower case, with dashes for underscores.
  std::string key;
  std::vector<std::string> values;
};

/// Reads the part of TOML that options need: comments, strings, numbers, booleans and arrays, at
/// the top or under [`table`]. The text may be UTF-8 or UTF-16, with any line ends. CLI11's own
/// reader cuts a string at a '#', and its handling of escapes depends on its version.
/// Throws InputError, naming the line.
std::vector<ConfigEntry> read_config(std::string_view bytes, std::string_view table);

}  // namespace rldecon::app
