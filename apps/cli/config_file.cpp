#include "apps/cli/config_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "rldecon/error.hpp"

namespace rldecon::app {
namespace {

[[noreturn]] void fail(const toml::source_region& place, std::string_view cause) {
  throw InputError(fmt::format("line {}: {}", place.begin.line, cause));
}

std::string text_of(const toml::node& value) {
  if (const auto whole = value.value_exact<std::int64_t>()) return fmt::to_string(*whole);
  if (const auto number = value.value_exact<double>()) return fmt::to_string(*number);
  if (const auto toggle = value.value_exact<bool>()) return fmt::to_string(*toggle);
  const auto text = value.value_exact<std::string>();
  if (!text)
    fail(value.source(), "a value is a string, a number, true, false, or an array of those");
  // No option takes a control character, so "C:\temp" is an error and not a tab.
  if (std::ranges::any_of(*text, [](unsigned char letter) { return letter < ' '; }))
    fail(value.source(), "a backslash must be doubled, or the text put in 'single quotes'");
  return *text;
}

void add_entry(const toml::key& key, const toml::node& value, std::vector<ConfigEntry>& entries) {
  ConfigEntry entry{static_cast<int>(key.source().begin.line), std::string(key.str())};
  std::ranges::transform(entry.key, entry.key.begin(), [](unsigned char letter) {
    return letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  });
  if (const auto other = std::ranges::find(entries, entry.key, &ConfigEntry::key);
      other != entries.end())
    throw InputError(
        fmt::format("line {}: '{}' is given twice", std::max(entry.line, other->line), entry.key));
  if (const toml::array* values = value.as_array()) {
    std::ranges::transform(*values, std::back_inserter(entry.values), text_of);
  } else {
    entry.values = {text_of(value)};
  }
  entries.push_back(std::move(entry));
}

}  // namespace

std::vector<ConfigEntry> read_config(std::string_view bytes, std::string_view table) try {
  std::vector<ConfigEntry> entries;
  const toml::table file = toml::parse(bytes);
  for (const auto& [key, value] : file) {
    if (!value.is_table()) {
      add_entry(key, value, entries);
    } else if (key.str() == table) {
      for (const auto& [inner, its_value] : *value.as_table()) add_entry(inner, its_value, entries);
    } else {
      fail(key.source(), fmt::format("options go at the top of the file, or under [{}]", table));
    }
  }
  return entries;
} catch (const toml::parse_error& error) {
  fail(error.source(),
       fmt::format("{}\nIt must be TOML, saved as UTF-8: KEY = VALUE, with text in straight "
                   "quotes, and single ones if it has a backslash.",
                   error.description()));
}

}  // namespace rldecon::app
