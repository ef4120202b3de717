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

/// Reads the keys of a TOML file that are at its top or under [`table`]. CLI11's own reader cuts a
/// string at a '#', and its handling of escapes depends on its version.
/// Throws InputError, naming the line.
std::vector<ConfigEntry> read_config(std::string_view bytes, std::string_view table);

}  // namespace rldecon::app
