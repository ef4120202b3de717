#include "src/formats/text.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <span>
#include <utility>

#include "src/formats/json.hpp"

namespace rldecon::io {
namespace {

/// `text` with the 26 letters that start at `from` replaced by those that start at `to`.
std::string change_case(std::string_view text, char from, char to) {
  std::string changed(text);
  for (char& letter : changed) {
    if (letter >= from && letter < from + 26) letter = static_cast<char>(letter - from + to);
  }
  return changed;
}

/// Its names in lower case and between spaces, with "u" for the micro sign, and its size in the
/// base unit.
using Unit = std::pair<std::string_view, double>;

std::optional<double> in_base_unit(std::optional<double> amount, std::string_view unit,
                                   std::span<const Unit> units) {
  if (!amount) return std::nullopt;
  std::string wanted = lower_case(trim(unit));
  // The micro sign comes as UTF-8, Latin-1, a Greek mu and a Java escape.
  for (const std::string_view micro : {"\xC2\xB5", "\xB5", "\xCE\xBC", "\\u00b5"}) {
    if (wanted.starts_with(micro)) wanted.replace(0, micro.size(), "u");
  }
  // A word may be in the plural, but "ms" is not one of "m".
  if (wanted.size() > 3 && wanted.ends_with('s')) wanted.pop_back();
  if (wanted.find(' ') != std::string::npos) return std::nullopt;
  for (const auto& [names, factor] : units) {
    if (names.find(" " + wanted + " ") == std::string_view::npos) continue;
    if (*amount * factor > 0 && std::isfinite(*amount * factor)) return *amount * factor;
  }
  return std::nullopt;
}

/// A path is the standard library's only converter of encodings that is not deprecated.
std::filesystem::path as_unicode(std::string_view text) {
  const auto valid = nlohmann::json::parse(dump_json(text)).get<std::string>();
  return std::u8string(valid.begin(), valid.end());
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks(" \t\r\n\0", 5);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view text) { return change_case(text, 'A', 'a'); }
std::string upper_case(std::string_view text) { return change_case(text, 'a', 'A'); }

std::optional<std::string_view> find_setting(std::string_view lines, std::string_view key) {
  std::optional<std::string_view> value;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find_first_of("\r\n"));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == key) {
      value = trim(line.substr(equals + 1));
    }
  }
  return value;
}

std::optional<double> parse_positive(std::string_view text) {
  const std::optional<double> number = parse_number<double>(text);
  return number > 0.0 && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<double> to_micrometres(std::optional<double> length, std::string_view unit) {
  // The sign for angstroms comes as UTF-8, Latin-1 and a Java escape.
  static constexpr Unit kUnits[] = {{" um u micron micrometer micrometre ", 1},
                                    {" pm picometer ", 1e-6},
                                    {" \xC3\x85 \xC5 \\u00c5 angstrom ", 1e-4},
                                    {" nm nanometer nanometre ", 1e-3},
                                    {" mm millimeter millimetre ", 1e3},
                                    {" cm centimeter centimetre ", 1e4},
                                    {" m meter metre ", 1e6},
                                    {" in inch ", 25400}};
  return in_base_unit(length, unit, kUnits);
}

std::optional<double> to_coordinate(std::optional<double> place, std::string_view unit) {
  const std::optional<double> factor = to_micrometres(1, unit);
  if (!place || !factor || !std::isfinite(*place * *factor)) return std::nullopt;
  return *place * *factor;
}

std::optional<double> to_voxel_side(std::optional<double> length, std::string_view unit) {
  const std::optional<double> side = to_micrometres(length, unit);
  const bool inches = to_micrometres(1, unit) == 25400;
  if (!side || !(inches || to_micrometres(1, unit) == 1e4)) return side;
  // Microscopes do write centimetres. In whole pixels to one of those, dpi are off by up to 1.3.
  const double dpi = 25400 / *side;
  const bool is_for_print =
      dpi < (inches ? 1202 : 304) || std::abs(dpi - 600) < 2 || std::abs(dpi - 1200) < 2;
  return is_for_print ? std::nullopt : side;
}

std::optional<double> to_seconds(std::optional<double> time, std::string_view unit) {
  static constexpr Unit kUnits[] = {{" s sec second ", 1},
                                    {" ns nanosecond ", 1e-9},
                                    {" us usec microsecond ", 1e-6},
                                    {" ms msec millisecond ", 1e-3},
                                    {" min minute ", 60},
                                    {" h hr hour ", 3600},
                                    {" d day ", 86400}};
  return in_base_unit(time, unit, kUnits);
}

std::optional<double> measured_interval(const std::vector<double>& times,
                                        std::optional<double> planned) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < times.size(); ++i) {
    // Nanoseconds drop the rounding error of the subtraction.
    const double step = std::round((times[i] - times[i - 1]) * 1e9) / 1e9;
    if (std::isfinite(step)) steps.push_back(step);
  }
  if (steps.empty()) return planned;
  std::ranges::sort(steps);
  const std::size_t last = steps.size() - 1;
  const bool agrees = planned >= steps[last / 4] && planned <= steps[last - (last + 1) / 4];
  return agrees || steps[last / 2] <= 0 ? planned : steps[last / 2];
}

std::u16string to_utf16(std::string_view text) { return as_unicode(text).u16string(); }
std::u32string to_utf32(std::string_view text) { return as_unicode(text).u32string(); }

std::string to_utf8(const std::u16string& text) try {
  return std::filesystem::path(text).string();
} catch (const std::filesystem::filesystem_error&) {
  return {};
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

std::uint64_t decode_unsigned(std::string_view bytes, std::endian order) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[order == std::endian::big ? i : bytes.size() - 1 - i];
    value = value << 8U | static_cast<unsigned char>(byte);
  }
  return value;
}

}  // namespace rldecon::io
