#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Small pieces of the text formats inside image files. None depends on the locale.
namespace rldecon::io {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// Nothing unless all of `text`, blanks aside, is a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// The integer that is stored in up to 8 `bytes`.
std::uint64_t decode_unsigned(std::string_view bytes, std::endian order = std::endian::little);

/// Headers give 0 or -1 for what they do not know.
std::optional<double> parse_positive(std::string_view text);

/// The value on the last line of the form "key = value".
std::optional<std::string_view> find_setting(std::string_view lines, std::string_view key);

/// Nothing unless `length` is positive and finite and `unit` is a unit of length.
std::optional<double> to_micrometres(std::optional<double> length, std::string_view unit = "um");
/// The same for the side of a voxel. Programs with nothing to say of that write 1, or a screen's or
/// a printer's resolution, in inches or centimetres.
std::optional<double> to_voxel_side(std::optional<double> length, std::string_view unit);

/// The same for a place, which may be 0 or less.
std::optional<double> to_coordinate(std::optional<double> place, std::string_view unit = "um");

/// The same for a time.
std::optional<double> to_seconds(std::optional<double> time, std::string_view unit = "s");

/// The median step between frames' time stamps in seconds, which a pause does not change. Stamps
/// jitter, so the `planned` interval stands if it lies between the steps' quartiles.
std::optional<double> measured_interval(const std::vector<double>& times,
                                        std::optional<double> planned = {});

/// Bytes that are not UTF-8 become U+FFFD.
std::u16string to_utf16(std::string_view text);
std::u32string to_utf32(std::string_view text);
/// Empty if `text` is not UTF-16.
std::string to_utf8(const std::u16string& text);

/// A piece of a file's text in quotes, made short and printable for a message.
std::string excerpt(std::string_view text);

/// "a, b, c", cut short if there are many.
template <class Item, class Describe = std::identity>
std::string list_some(const std::vector<Item>& items, Describe describe = {}) {
  constexpr std::size_t kMost = 8;
  std::string list;
  for (std::size_t i = 0; i < items.size() && i < kMost; ++i) {
    list += (i == 0 ? "" : ", ") + describe(items[i]);
  }
  if (items.size() > kMost) list += " and " + std::to_string(items.size() - kMost) + " more";
  return list;
}

}  // namespace rldecon::io
