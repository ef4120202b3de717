#include <algorithm>
#include <map>

#include "src/formats/folder.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Removes and returns the first character of `text`, or its first number without leading zeros.
std::string_view take_token(std::string_view& text) {
  const std::size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  std::string_view token = text.substr(0, std::max<std::size_t>(digits, 1));
  text.remove_prefix(token.size());
  while (token.size() > 1 && token.front() == '0') token.remove_prefix(1);
  return token;
}

/// A number in a name, with what could be its sign and its fraction. The views are of the name.
struct Numeral {
  std::size_t file = 0;
  std::string_view before;
  /// The hyphens and plus signs in front of it.
  std::string_view signs;
  /// Digits, and any points or commas between them.
  std::string_view digits;
  std::string_view after;

  [[nodiscard]] std::string_view whole() const {
    return digits.substr(0, digits.find_first_of(".,"));
  }
  [[nodiscard]] std::string_view fraction() const {
    return digits.substr(std::min(whole().size() + 1, digits.size()));
  }
  [[nodiscard]] double magnitude() const {
    return parse_number<double>(std::string(whole()) + "." + std::string(fraction())).value_or(0);
  }
  [[nodiscard]] bool follows_gap() const {
    return before.empty() ||
           std::string_view("_ =(/").find(before.back()) != std::string_view::npos;
  }
  /// Whether the last letters in front of it are `word`, and no more.
  [[nodiscard]] bool follows(std::string_view word) const {
    const std::string_view text = before.substr(0, before.find_last_not_of("_ =") + 1);
    return text.substr(text.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1) == word;
  }
  [[nodiscard]] bool has_unit() const {
    const std::string_view text =
        after.substr(after.starts_with('_') || after.starts_with(' ') ? 1 : 0);
    return to_micrometres(1, text.substr(0, text.find_first_of("._- 0123456789"))).has_value();
  }
  [[nodiscard]] bool is_depth() const { return has_unit() || follows("z") || follows("depth"); }
};

/// The numerals that stand in the same place of names that are alike up to there.
using Column = std::vector<Numeral>;

std::map<std::string, Column> find_columns(const std::vector<std::string>& names) {
  std::map<std::string, Column> columns;
  for (std::size_t file = 0; file < names.size(); ++file) {
    const std::string_view name = names[file];
    std::string pattern;
    for (std::size_t end = 0;;) {
      const std::size_t first = name.find_first_of("0123456789", end);
      if (first == std::string_view::npos) break;
      const std::size_t signs = name.substr(0, first).find_last_not_of("+-") + 1;
      pattern.append(name.substr(end, signs - end)).append("0");
      const auto digit_at = [&](std::size_t at) { return at < name.size() && is_digit(name[at]); };
      end = first;
      while (digit_at(end) || (digit_at(end + 1) && (name[end] == '.' || name[end] == ','))) ++end;
      columns[pattern].push_back({file, name.substr(0, signs), name.substr(signs, first - signs),
                                  name.substr(first, end - first), name.substr(end)});
    }
  }
  return columns;
}

struct Guess {
  bool yes = false;
  /// The other answer is about as likely, and gives another order.
  bool doubtful = false;
};

/// Whether hyphens are minus signs. One that separates stands in front of every number alike.
Guess has_signs(const Column& column) {
  const Numeral& first = column.front();
  const auto any = [&](auto test) { return std::ranges::any_of(column, test); };
  const bool has_plus = any([](const Numeral& n) { return n.signs.ends_with('+'); });
  if (has_plus || !any([](const Numeral& n) { return n.signs.ends_with('-'); })) return {has_plus};
  if (any([&](const Numeral& n) { return n.signs != first.signs; })) {
    const bool has_zero =
        any([](const Numeral& n) { return n.signs.empty() && n.magnitude() == 0; });
    return {true, !has_zero && !first.follows_gap() && !first.is_depth()};
  }
  // Nobody writes minus zero, and a hyphen between digits joins the parts of a date or a range.
  if (any([](const Numeral& n) { return n.magnitude() == 0; }) ||
      !any([&](const Numeral& n) { return n.digits != first.digits; })) {
    return {};
  }
  if (first.follows_gap()) return {true, !first.is_depth()};
  return {false, first.is_depth() && !is_digit(first.before.back())};
}

/// Whether 1.25 comes before 1.5, which it does not as a version or as a frame of a run.
Guess has_decimals(const Column& column) {
  const auto any = [&](auto test) { return std::ranges::any_of(column, test); };
  Column sorted = column;
  std::ranges::sort(sorted, natural_less, &Numeral::digits);
  // Whole numbers, and fractions of one width, sort alike either way.
  if (std::ranges::is_sorted(sorted, {}, &Numeral::magnitude)) return {};
  if (column.front().has_unit()) return {true};
  // A program that varies the width of its fractions drops their last zeros.
  if (column.front().follows("v") ||
      any([](const Numeral& n) { return n.fraction().size() > 1 && n.digits.ends_with('0'); })) {
    return {};
  }
  return {true, !column.front().is_depth() && !any([](const Numeral& n) {
            return n.whole() == "0" || n.fraction().starts_with('0');
          })};
}

struct NameOrder {
  /// The names in lower case, with each signed or decimal number replaced by its rank.
  std::vector<std::string> keys;
  std::optional<std::string> note;
};

/// Replaces each numeral of `column` in `keys` by its place among the values of the column.
void replace_by_ranks(const Column& column, bool is_signed, std::vector<std::string>& keys) {
  const auto width = [](const Numeral& n) { return n.signs.size(); };
  const auto [fewest, most] = std::ranges::minmax(column, {}, width);
  std::vector<double> values;
  for (const Numeral& n : column) {
    // Among "z--5" and "z-5", the first hyphen only separates.
    const bool separates = n.signs == fewest.signs && width(most) > width(fewest);
    values.push_back(is_signed && n.signs.ends_with('-') && !separates ? -n.magnitude()
                                                                       : n.magnitude());
  }
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < column.size(); ++i) {
    const Numeral& n = column[i];
    const auto rank = std::ranges::lower_bound(sorted, values[i]) - sorted.begin();
    // The space keeps a rank apart from a digit in front of it.
    keys[n.file].replace(n.before.size(), n.signs.size() + n.digits.size(),
                         " " + std::to_string(rank));
  }
}

NameOrder read_names(const std::vector<std::filesystem::path>& files) {
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const std::filesystem::path& file : files) names.push_back(lower_case(file.native()));
  NameOrder order{.keys = names};
  // A later column of a name has a longer pattern, so going backwards keeps the offsets true.
  const std::map<std::string, Column> columns = find_columns(names);
  for (auto entry = columns.rbegin(); entry != columns.rend(); ++entry) {
    const Column& column = entry->second;
    const auto has_two_points = [](const Numeral& n) {
      return n.fraction().find_first_of(".,") != std::string_view::npos;
    };
    if (std::ranges::any_of(column, has_two_points)) continue;
    const Guess signs = has_signs(column);
    const Guess decimals = signs.yes ? Guess{} : has_decimals(column);
    if (signs.doubtful || decimals.doubtful) {
      const char* reading = !signs.doubtful ? "a point as a decimal point"
                            : signs.yes     ? "a hyphen as a minus"
                                            : "a hyphen as no minus";
      order.note = "names such as " + excerpt(files[column.front().file].filename().native()) +
                   " could mean two orders, and are sorted with " + reading +
                   "; if that is wrong, number the files 000, 001 and so on";
    }
    if (signs.yes || decimals.yes) replace_by_ranks(column, signs.yes, order.keys);
  }
  return order;
}

}  // namespace

bool natural_less(std::string_view left, std::string_view right) {
  const std::string lower_left = lower_case(left);
  const std::string lower_right = lower_case(right);
  std::string_view rest_left = lower_left;
  std::string_view rest_right = lower_right;
  while (!rest_left.empty() && !rest_right.empty()) {
    const std::string_view a = take_token(rest_left);
    const std::string_view b = take_token(rest_right);
    if (is_digit(a.front()) && is_digit(b.front()) && a.size() != b.size()) {
      return a.size() < b.size();
    }
    if (a != b) return a < b;
  }
  return rest_left.empty() && rest_right.empty() ? left < right : rest_left.empty();
}

void sort_by_name(std::vector<std::filesystem::path>& files) {
  // This settles the order of names whose numbers are equal.
  std::ranges::sort(files, natural_less, &std::filesystem::path::native);
  const std::vector<std::string> keys = read_names(files).keys;
  std::multimap<std::string_view, std::filesystem::path, decltype(&natural_less)> sorted(
      natural_less);
  for (std::size_t i = 0; i < files.size(); ++i) sorted.emplace(keys[i], std::move(files[i]));
  std::ranges::transform(sorted, files.begin(), [](const auto& entry) { return entry.second; });
}

std::optional<std::string> name_order_note(const std::vector<std::filesystem::path>& files) {
  return read_names(files).note;
}

}  // namespace rldecon::io
