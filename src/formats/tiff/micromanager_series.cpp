// Micro-Manager's image stack files. They carry OME-XML too, but only if they were closed properly,
// whereas their index map is written as it goes.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/micromanager_acquisition.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

/// An image's four indices, slowest first.
using IndexMap = std::map<std::array<std::uint64_t, 4>, PageAddress>;

struct StackHeader {
  std::uint64_t index_map = 0;
  nlohmann::json summary;

  /// The axes, slowest first.
  [[nodiscard]] std::string order() const {
    return std::string(json_member(summary, "TimeFirst", true) ? "TR" : "RT") +
           (json_member(summary, "SlicesFirst", true) ? "ZC" : "CZ");
  }
};

/// After the TIFF header come four pairs of a magic number and a value, and then the summary.
std::optional<StackHeader> read_stack_header(const TiffFile& file) {
  constexpr std::uint64_t kIndexMapMagic = 54773648;
  constexpr std::uint64_t kSummaryOffset = 40;
  if (file.size() < kSummaryOffset) return std::nullopt;
  const std::vector<std::uint64_t> words = file.integers_at(8, 8);
  if (words[0] != kIndexMapMagic || words[1] == 0 || words[6] != kSummaryMagic ||
      words[7] > kMaxDescriptionBytes) {
    return std::nullopt;
  }
  return StackHeader{words[1], parse_json_object(trim(file.read_text(kSummaryOffset, words[7])))};
}

void add_index_map(const TiffFile& file, const std::vector<PageSummary>& pages,
                   const StackHeader& header, Series& series, IndexMap& map) {
  constexpr std::uint64_t kEntriesMagic = 3453623;
  const std::vector<std::uint64_t> start = file.integers_at(header.index_map, 2);
  if (start[0] != kEntriesMagic) throw Malformed("its Micro-Manager index is damaged");
  std::set<std::uint64_t> directories;
  for (const PageSummary& page : pages) {
    if (page.kind == series.kind) directories.insert(page.directory);
  }

  const std::string order = header.order();
  const std::vector<std::uint64_t> words = file.integers_at(header.index_map + 8, 5 * start[1]);
  // An entry has its indices along C, Z, T and R, and then a directory.
  for (auto entry = words.begin(); entry != words.end(); entry += 5) {
    if (entry[4] == 0) continue;  // Room that was never used
    if (!directories.contains(entry[4])) {
      throw Malformed(
          "the file is truncated or damaged: its Micro-Manager index lists a page that it lacks");
    }
    const auto index = [&](int axis) { return entry[std::string_view("CZTR").find(order[axis])]; };
    map[{index(0), index(1), index(2), index(3)}] = {series.info.files.size() - 1, entry[4]};
  }
}

void add_other_files(const Source& source, const StackHeader& header, Series& series,
                     IndexMap& map) {
  for (const std::filesystem::path& other : files_sharing_name(source, "_MMStack")) {
    naming_errors(other, [&] {
      const TiffFile file(other);
      const std::optional<StackHeader> other_header = read_stack_header(file);
      if (!other_header || other_header->summary != header.summary) return;
      series.info.files.push_back(other);
      add_index_map(file, list_pages(file), *other_header, series, map);
    });
  }
}

/// Lays the pages out along `order`.
void arrange_pages(const IndexMap& map, const std::string& order, Series& series) {
  std::array<std::map<std::uint64_t, Index>, 4> places;
  for (const auto& entry : map) {
    for (std::size_t axis = 0; axis < 4; ++axis) places[axis].try_emplace(entry.first[axis]);
  }
  std::vector<Axis>& axes = series.info.axes;
  axes.clear();
  for (std::size_t axis = 0; axis < 4; ++axis) {
    // Positions may be absent, since each can have a file of its own.
    for (Index rank = 0; auto& [index, place] : places[axis])
      place = order[axis] == 'R' ? rank++ : static_cast<Index>(index);
    axes.push_back({order[axis], places[axis].rbegin()->second + 1});
  }
  count_planes(axes, &Axis::size);
  std::map<Index, PageAddress> placed;
  for (const auto& [indices, page] : map) {
    Index plane = 0;
    for (std::size_t axis = 0; axis < 4; ++axis)
      plane = plane * axes[axis].size + places[axis][indices[axis]];
    placed[plane] = page;
  }
  place_pages(placed, order.find('T'), series);
}

}  // namespace

std::optional<Series> micromanager_series(const Source& source) {
  const std::optional<StackHeader> header = read_stack_header(source.file);
  if (!header || !header->summary.contains("Frames")) return std::nullopt;
  const nlohmann::json& summary = header->summary;

  Series series = page_series(source, "micro-manager");
  IndexMap map;
  add_index_map(source.file, source.pages, *header, series, map);
  if (map.empty()) return std::nullopt;
  double planned = 1;
  for (const char* key : {"Channels", "Slices", "Frames", "Positions"})
    planned *= json_member(summary, key, 1.0);
  if (static_cast<double>(map.size()) != planned) add_other_files(source, *header, series, map);

  blaming_description(source, [&] { arrange_pages(map, header->order(), series); });
  if (static_cast<double>(map.size()) < planned) {
    series.info.notes.push_back(
        fmt::format("found {} of the {} planned images: the acquisition stopped early or skipped "
                    "some, or some of "
                    "its files are elsewhere",
                    map.size(), planned));
  }
  add_summary_calibration(source, summary, series.info);
  add_micromanager_acquisition(summary, series);
  return series;
}

}  // namespace rldecon::io::tiff
