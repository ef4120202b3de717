#include "src/options/values.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace rldecon {
namespace {

[[noreturn]] void throw_not_a(std::string_view text, const std::string& wanted) {
  throw InputError("'" + std::string(text) + "' is not " + wanted);
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// Three whole numbers of `least` or more, of which the first may be left out and is then `least`.
Point parse_triple(std::string_view text, char separator, Index least, const std::string& form) {
  const std::vector<std::string> pieces = split(text, separator);
  if (pieces.size() != 2 && pieces.size() != 3) throw_not_a(text, form);
  // Keeps the product of the three, in bytes, inside an Index.
  constexpr Index kLongestSide = 1'000'000;
  const auto from_end = [&](std::size_t place) {
    if (place > pieces.size()) return least;
    return parse_number(pieces[pieces.size() - place], least, kLongestSide);
  };
  return {from_end(3), from_end(2), from_end(1)};
}

IndexRange parse_range(std::string_view text) {
  const std::vector<std::string> pieces = split(text, ':');
  if (pieces.size() > 3) throw_not_a(text, "an index or START:STOP:STEP");
  constexpr Index kLargestIndex = 2'000'000'000;
  const auto index = [&](std::size_t piece, Index least) {
    return parse_number(pieces[piece], least, kLargestIndex);
  };
  if (pieces.size() == 1) return {index(0, 0), index(0, 0) + 1};
  IndexRange range;
  if (!pieces[0].empty()) range.start = index(0, 0);
  if (!pieces[1].empty()) range.stop = index(1, 0);
  if (pieces.size() == 3 && !pieces[2].empty()) range.step = index(2, 1);
  if (range.stop && *range.stop <= range.start) {
    throw InputError("'" + std::string(text) + "' is empty: START:STOP ends just before STOP");
  }
  return range;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.emplace_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

Shape parse_shape(std::string_view text) {
  const char separator = text.find('x') == std::string_view::npos ? ',' : 'x';
  const Point sides = parse_triple(text, separator, 1, "a shape: use K,H,W or H,W");
  return {sides.z, sides.y, sides.x};
}

Point parse_point(std::string_view text) {
  return parse_triple(text, ',', 0, "a position: use Y,X or Z,Y,X");
}

Box parse_box(const std::string& text) {
  const std::vector<std::string> pieces = split(text, ',');
  if (pieces.size() != 4 && pieces.size() != 6) {
    throw_not_a(text, "a corner and a size: use 4 or 6 numbers, Y,X,H,W or Z,Y,X,D,H,W");
  }
  std::size_t middle = 0;
  for (std::size_t piece = 0; piece < pieces.size() / 2; ++piece)
    middle = text.find(',', middle) + 1;
  return {parse_point(text.substr(0, middle - 1)), parse_shape(text.substr(middle))};
}

std::vector<Device> parse_devices(std::string_view text) {
  std::vector<Device> devices;
  for (const std::string& piece : split(text, ',')) {
    const bool bare_index = !devices.empty() && as_number<int>(piece);
    const Device device = parse_device(bare_index ? "cuda:" + piece : piece);
    if (!devices.empty() &&
        (device.kind != DeviceKind::cuda || devices.front().kind != DeviceKind::cuda)) {
      throw InputError("only GPUs can be listed, as in cuda:0,1");
    }
    if (std::ranges::count(devices, device) > 0)
      throw InputError(to_string(device) + " is listed twice");
    devices.push_back(device);
  }
  return devices;
}

Disc parse_disc(std::string_view text) {
  const std::vector<std::string> pieces = split(text, ',');
  if (pieces.size() != 3) throw_not_a(text, "a disc: use Y,X,R for its centre and radius");
  return {parse_number<double>(pieces[0]), parse_number<double>(pieces[1]),
          parse_number<double>(pieces[2], 0)};
}

std::size_t parse_bytes(std::string_view text) {
  std::string size(trimmed(text));
  for (char& letter : size) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (size.ends_with('b')) size.pop_back();
  const bool binary = size.ends_with('i');
  if (binary) size.pop_back();
  const std::size_t prefix =
      size.empty() ? std::string::npos : std::string("kmgt").find(size.back());
  double unit = 1;
  if (prefix != std::string::npos) {
    unit = std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(prefix + 1));
    size.pop_back();
  }
  const double bytes = unit * as_number<double>(trimmed(size)).value_or(0);
  constexpr double kMostBytes = 1e18;
  if (std::isnan(bytes) || bytes < 1 || bytes > kMostBytes) {
    throw_not_a(text, "a size such as 500M or 8G");
  }
  return static_cast<std::size_t>(bytes);
}

std::vector<IndexRange> parse_ranges(std::string_view text) {
  std::vector<IndexRange> ranges;
  for (const std::string& piece : split(text, ',')) ranges.push_back(parse_range(piece));
  return ranges;
}

std::vector<Index> expand_ranges(const std::vector<IndexRange>& ranges, Index count,
                                 std::string_view complaint) {
  std::vector<Index> indices;
  for (const IndexRange& range : ranges) {
    const Index stop = range.stop.value_or(std::max(count, range.start + 1));
    for (Index index = range.start; index < stop; index += range.step) {
      if (index >= count) {
        throw InputError(fmt::format("{} {}: they run from 0 to {}", complaint, index, count - 1));
      }
      indices.push_back(index);
    }
  }
  return indices;
}

}  // namespace rldecon
