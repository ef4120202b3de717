#include "src/formats/tiff/ndtiff_index.hpp"

#include <algorithm>
#include <set>

#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

NdtiffPlace ndtiff_place(const nlohmann::json& axes) {
  if (!axes.is_object() || axes.size() > kMaxAxes - 2) {
    throw Malformed("its NDTiff axes are damaged, or more than {}", kMaxAxes - 2);
  }
  NdtiffPlace place;
  for (const auto& [name, value] : axes.get_ref<const nlohmann::json::object_t&>()) {
    if (value.is_string()) {
      place[name] = value.get<std::string>();
    } else if (value.is_number_integer()) {
      place[name] = value.get<std::int64_t>();
    } else {
      throw Malformed("its NDTiff axis {} has neither a whole number nor a name", excerpt(name));
    }
  }
  return place;
}

/// Removes and returns `count` bytes, or all that are left.
std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::string_view take_counted_text(std::string_view& bytes) {
  constexpr std::uint64_t kLongest = 4096;  // Axes and file names take some tens of bytes.
  const std::uint64_t length = decode_unsigned(take_bytes(bytes, 4));
  if (length > kLongest) throw Malformed("its NDTiff.index claims a text of {} bytes", length);
  return take_bytes(bytes, length);
}

struct NdtiffAxis {
  std::string name;
  char letter = 'Q';
  /// Each image's position along the axis.
  std::vector<Index> positions;
  Index size = 0;
  /// How often the position differs from the previous image's.
  Index changes = 0;
  bool has_gaps = false;
};

NdtiffAxis follow_axis(const std::string& name, const std::vector<NdtiffPlace>& places) {
  static const std::map<std::string, char> kLetters{
      {"time", 'T'}, {"position", 'R'}, {"channel", 'C'}, {"z", 'Z'}};
  const auto letter = kLetters.find(lower_case(name));
  NdtiffAxis axis{.name = name, .letter = letter == kLetters.end() ? 'Q' : letter->second};

  std::set<std::int64_t> numbers;
  for (const NdtiffPlace& place : places) {
    if (!place.contains(name)) continue;
    if (const auto* number = std::get_if<std::int64_t>(&place.at(name))) numbers.insert(*number);
  }
  std::map<NdtiffPlace::mapped_type, Index> positions;
  for (const std::int64_t number : numbers) {
    axis.has_gaps |= !positions.empty() && !numbers.contains(number - 1);
    positions.try_emplace(number, std::ssize(positions));
  }
  for (const NdtiffPlace& place : places) {
    // An image without this axis, as of a channel that has no stack, comes first on it.
    const Index at =
        !place.contains(name)
            ? 0
            : positions.try_emplace(place.at(name), std::ssize(positions)).first->second;
    if (!axis.positions.empty() && at != axis.positions.back()) ++axis.changes;
    axis.positions.push_back(at);
  }
  axis.size = std::ssize(positions);
  return axis;
}

/// The axes that have more than one position, slowest first.
std::vector<NdtiffAxis> follow_axes(const std::vector<NdtiffPlace>& places) {
  std::set<std::string> names;
  for (const NdtiffPlace& place : places) {
    for (const auto& entry : place) names.insert(entry.first);
  }
  if (names.size() > kMaxAxes - 2) throw Malformed("it has more than {} NDTiff axes", kMaxAxes - 2);
  std::vector<NdtiffAxis> axes;
  axes.reserve(names.size());
  for (const std::string& name : names) axes.push_back(follow_axis(name, places));
  std::erase_if(axes, [](const NdtiffAxis& axis) { return axis.size == 1; });
  std::ranges::stable_sort(axes, {}, &NdtiffAxis::changes);
  return axes;
}

}  // namespace

std::vector<NdtiffEntry> parse_ndtiff_index(std::string_view bytes) {
  // The offset of the pixels comes first. The TIFF's own directory repeats the other seven words.
  constexpr std::size_t kNumberBytes = 32;
  std::vector<NdtiffEntry> entries;
  for (;;) {
    const std::string_view axes = take_counted_text(bytes);
    if (axes.empty()) return entries;
    const std::string_view file = take_counted_text(bytes);
    const std::string_view numbers = take_bytes(bytes, kNumberBytes);
    if (numbers.size() < kNumberBytes) return entries;
    if (file.empty() || file.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) {
      throw Malformed("its NDTiff.index lists " + excerpt(file) + ", which is no file beside it");
    }
    entries.push_back(
        {ndtiff_place(nlohmann::json::parse(axes, nullptr, /*allow_exceptions=*/false)),
         std::string(file), decode_unsigned(numbers.substr(0, 4))});
  }
}

std::optional<NdtiffPlace> parse_ndtiff_page(std::string_view text) {
  const nlohmann::json page = parse_json_object(text);
  const auto axes = page.find("Axes");
  return axes == page.end() ? std::nullopt : std::optional(ndtiff_place(*axes));
}

std::string ndtiff_channel_name(const NdtiffPlace& place) {
  for (const auto& [axis, value] : place) {
    const auto* name = std::get_if<std::string>(&value);
    if (name != nullptr && lower_case(axis) == "channel") return *name;
  }
  return {};
}

NdtiffLayout arrange_ndtiff(const std::vector<NdtiffPlace>& places) {
  const std::vector<NdtiffAxis> axes = follow_axes(places);
  NdtiffLayout layout;
  for (const NdtiffAxis& axis : axes) {
    layout.axes.push_back({axis.letter, axis.size});
    if (!axis.has_gaps || (axis.letter != 'T' && axis.letter != 'Z')) continue;
    layout.with_gaps += axis.letter;
    layout.notes.push_back("its axis " + excerpt(axis.name) +
                           " skips numbers, so its step is unknown");
  }
  count_planes(axes, &NdtiffAxis::size);

  for (std::size_t image = 0; image < places.size(); ++image) {
    Index plane = 0;
    for (const NdtiffAxis& axis : axes) plane = plane * axis.size + axis.positions[image];
    std::size_t& there = layout.images.try_emplace(plane, image).first->second;
    if (places[there] != places[image])
      throw Malformed("its NDTiff images do not all have the same axes");
    there = image;
  }
  if (layout.images.size() < places.size()) {
    layout.notes.emplace_back("where several of its images have the same axes, reading the last");
  }
  return layout;
}

}  // namespace rldecon::io::tiff
