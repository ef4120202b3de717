#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "rldecon/options.hpp"

// Readers of the values that options take. Each parse_ function throws InputError.
namespace rldecon {

/// Nothing unless the whole of `text` is a number that the type can hold.
template <class Number>
std::optional<Number> as_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

template <class Number>
Number parse_number(std::string_view text, Number least = std::numeric_limits<Number>::lowest(),
                    Number most = std::numeric_limits<Number>::max()) {
  const std::optional<Number> number = as_number<Number>(text);
  if (number && *number >= least && *number <= most) return *number;
  std::string wanted = std::is_integral_v<Number> ? "a whole number" : "a number";
  if (most != std::numeric_limits<Number>::max()) {
    wanted += fmt::format(" from {} to {}", least, most);
  } else if (least != std::numeric_limits<Number>::lowest()) {
    wanted += fmt::format(" of {} or more", least);
  }
  throw InputError(fmt::format("'{}' is not {}", text, wanted));
}

/// As the help lists them: "auto|wrap|pad".
template <NamedChoice Choice>
std::string choice_words() {
  std::string words;
  for (const auto& [word, value] : names_of(Choice{})) words += "|" + std::string(word);
  return words.substr(1);
}

/// The pieces between separators, without the spaces around them.
std::vector<std::string> split(std::string_view text, char separator);

/// "K,H,W" or "KxHxW"; with two numbers the depth is 1.
Shape parse_shape(std::string_view text);

/// "Z,Y,X"; with two numbers z is 0.
Point parse_point(std::string_view text);

/// "Y,X,H,W" or "Z,Y,X,D,H,W".
Box parse_box(const std::string& text);

/// "Y,X,R".
Disc parse_disc(std::string_view text);

/// One device, "cuda:0,1" or "cuda:0,cuda:1".
std::vector<Device> parse_devices(std::string_view text);

/// "8G", "500MB" or "1.5GiB". K, M, G and T are powers of 1000, Ki to Ti powers of 1024.
std::size_t parse_bytes(std::string_view text);

/// START:STOP:STEP as in Python: counted from 0, STOP left out, and open-ended without one.
struct IndexRange {
  Index start = 0;
  std::optional<Index> stop;
  Index step = 1;
};

/// Indices and ranges with commas between them: "3", "10:20", "0,5,40::2".
std::vector<IndexRange> parse_ranges(std::string_view text);

/// The indices in the order given. An open range ends at `count`, and any index past it throws
/// an error that begins with `complaint`.
std::vector<Index> expand_ranges(const std::vector<IndexRange>& ranges, Index count,
                                 std::string_view complaint);

}  // namespace rldecon
