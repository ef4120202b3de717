#include "apps/cli/config_file.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "apps/cli/text_encoding.hpp"
#include "src/options/values.hpp"

namespace rldecon::app {
namespace {

class ConfigReader {
 public:
  ConfigReader(std::string text, std::string_view table) : text_(std::move(text)), table_(table) {}

  std::vector<ConfigEntry> entries() {
    std::vector<ConfigEntry> found;
    for (skip_blank_lines(); position_ < text_.size(); skip_blank_lines()) {
      if (accept("[")) {
        read_table_name();
      } else if (accept("```")) {
        // Text pasted from Markdown brings its fences.
        accept("toml");
      } else {
        ConfigEntry entry = read_entry();
        if (std::ranges::count(found, entry.key, &ConfigEntry::key) > 0) {
          fail("'" + entry.key + "' is given twice");
        }
        found.push_back(std::move(entry));
      }
      skip_spaces_and_comment();
      if (!at_line_end()) fail("there is more after the value; put text with spaces in quotes");
    }
    return found;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError("line " + std::to_string(line_) + ": " + cause);
  }
  [[nodiscard]] std::string_view rest() const { return std::string_view(text_).substr(position_); }
  [[nodiscard]] bool at_line_end() const { return rest().empty() || rest().front() == '\n'; }

  bool accept(std::string_view word) {
    if (!rest().starts_with(word)) return false;
    position_ += word.size();
    return true;
  }

  /// Text pasted from a web page brings spaces that do not break, or have no width.
  bool accept_space() {
    return accept(" ") || accept("\t") || accept("\u00a0") || accept("\u200b") || accept("\ufeff");
  }

  void skip_spaces_and_comment() {
    while (accept_space()) continue;
    if (accept("#")) position_ = std::min(text_.find('\n', position_), text_.size());
  }

  void skip_blank_lines() {
    for (skip_spaces_and_comment(); accept("\n"); skip_spaces_and_comment()) ++line_;
  }

  void read_table_name() {
    const std::string name = read_word("]");
    if (!accept("]") || name != table_) {
      fail("options go at the top of the file, or under [" + std::string(table_) + "]");
    }
  }

  ConfigEntry read_entry() {
    ConfigEntry entry{line_, read_word("=")};
    for (char& letter : entry.key) {
      letter =
          letter == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    if (!accept("=")) fail("expected KEY = VALUE");
    skip_spaces_and_comment();
    if (!accept("[")) {
      entry.values.push_back(read_word({}));
      return entry;
    }
    for (skip_blank_lines(); !accept("]"); skip_blank_lines()) {
      entry.values.push_back(read_word(",]"));
      skip_blank_lines();
      if (!accept(",") && !rest().starts_with(']')) fail("the array lacks a ',' or its ']'");
    }
    return entry;
  }

  /// A string, or what stands bare up to a space or one of `ends`; and the spaces around it.
  std::string read_word(std::string_view ends) {
    skip_spaces_and_comment();
    if (accept("\u201c") || accept("\u201d") || accept("\u2018") || accept("\u2019")) {
      fail("the quotes are curly; use straight ones (\")");
    }
    const bool quoted = rest().starts_with('"') || rest().starts_with('\'');
    std::string word = quoted ? read_string() : read_bare(ends);
    while (accept_space()) continue;
    return word;
  }

  std::string read_bare(std::string_view ends) {
    std::string word;
    while (!at_line_end() && rest().front() != '#' &&
           ends.find(rest().front()) == std::string_view::npos && !accept_space()) {
      word += text_[position_++];
    }
    if (word.empty()) fail("a key or a value is missing");
    std::string digits = word;
    std::erase(digits, '_');
    return as_number<double>(digits) ? digits : word;
  }

  std::string read_string() {
    if (accept("\"\"\"") || accept("'''"))
      fail("a value must be on one line, between one pair of quotes");
    const char quote = text_[position_++];
    std::string word;
    while (!accept({&quote, 1})) {
      if (at_line_end()) fail("the closing quote is missing");
      word += quote == '"' && accept("\\") ? read_escape() : std::string(1, text_[position_++]);
    }
    return word;
  }

  /// No option takes a control character, so "C:\temp" is an error and not a tab.
  std::string read_escape() {
    if (accept("\\")) return "\\";
    if (accept("\"")) return "\"";
    if (rest().starts_with('u') || rest().starts_with('U')) {
      const std::size_t length = text_[position_++] == 'u' ? 4 : 8;
      const std::string_view digits = rest().substr(0, length);
      std::uint32_t code = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
      const auto letter = to_utf8({reinterpret_cast<const char*>(&code), sizeof code}, "UTF-32LE");
      if (static_cast<std::size_t>(end - digits.data()) == length && code >= ' ' && letter) {
        position_ += length;
        return *letter;
      }
    }
    fail("a backslash must be doubled, or the text put in 'single quotes'");
  }

  std::string text_;
  std::string_view table_;
  std::size_t position_ = 0;
  int line_ = 1;
};

}  // namespace

std::vector<ConfigEntry> read_config(std::string_view bytes, std::string_view table) {
  return ConfigReader(plain_utf8(std::string(bytes)), table).entries();
}

}  // namespace rldecon::app
