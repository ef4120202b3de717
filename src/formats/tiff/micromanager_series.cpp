// Micro-Manager's acquisitions. Image stack files carry OME-XML too, but only if they were closed
// properly, whereas their index map is written as it goes. In NDTiff, versions 2 and 3,
// NDTiff.index places the images. A page may place itself too, which serves where that is missing
// or cut short.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/micromanager_acquisition.hpp"
#include "src/formats/tiff/ndtiff_index.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

constexpr std::uint64_t kSummaryMagic = 2355492;

/// An acquisition spills into files that share its name up to `marker`. Gives the others.
std::vector<std::filesystem::path> files_sharing_name(const Source& source,
                                                      const std::string& marker) {
  std::vector<std::filesystem::path> files;
  const std::string name = source.path.filename();
  if (name.rfind(marker) == std::string::npos) return files;
  const std::string prefix = name.substr(0, name.rfind(marker)) + marker;
  const std::filesystem::path folder = source.path.parent_path();
  for (const std::filesystem::path& listed : list_images(folder.empty() ? "." : folder)) {
    const std::string other = listed.filename();
    if (other != name && other.starts_with(prefix) &&
        lower_case_extension(other).starts_with(".tif")) {
      files.push_back(folder / other);
    }
  }
  return files;
}

/// Version 2 no longer has the pixel size in its summary.
VoxelSize ome_voxel_size(const Source& source) {
  try {
    const std::optional<OmeDocument> ome = parse_ome_xml(source.description);
    return ome && !ome->images.empty() ? ome->images.front().info.voxel_size : VoxelSize{};
  } catch (const Malformed&) {
    return {};
  }
}

/// Adds the voxel size, frame interval and bit depth that an acquisition's summary states.
void add_summary_calibration(const Source& source, const nlohmann::json& summary,
                             DatasetInfo& info) {
  const std::optional<double> pixel = to_micrometres(json_member(summary, "PixelSize_um", 0.0));
  info.voxel_size = pixel ? VoxelSize{.y = pixel, .x = pixel} : ome_voxel_size(source);
  info.voxel_size.z = to_micrometres(std::abs(json_member(summary, "z-step_um", 0.0)));
  // An interval of 0 means as fast as the camera goes.
  info.frame_interval = to_seconds(json_member(summary, "Interval_ms", 0.0), "ms");
  info.significant_bits =
      static_cast<int>(std::clamp(json_member(summary, "BitDepth", 0.0), 0.0, 64.0));
}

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

/// After the TIFF header come a magic number, the version in one word or from version 3 in two,
/// another magic number, and the summary after its length. Null for any other file.
nlohmann::json read_ndtiff_summary(const TiffFile& file) {
  constexpr std::uint64_t kLongestSummary = 16 << 20;  // A list of positions takes 1 kB for each.
  if (!is_ndtiff(file)) return {};
  const std::vector<std::uint64_t> words = file.integers_at(8, 5);
  if (words[1] > 3) {
    throw Malformed(
        "it is version {} of NDTiff, but only versions 2 and 3 are read; put :pages after its name "
        "to read it without axes",
        words[1]);
  }
  const std::size_t magic = words[2] == kSummaryMagic ? 2 : 3;
  if (words[magic] != kSummaryMagic) return {};
  const std::uint64_t length = words[magic + 1];
  if (length > kLongestSummary)
    throw Malformed("its NDTiff header claims a summary of {} bytes", length);
  return parse_json_object(trim(file.read_text(8 + 4 * (magic + 2), length)));
}

/// By the name of a file, and then by the offset of an image's pixels.
using NdtiffIndex = std::map<std::string, std::map<std::uint64_t, NdtiffPlace>>;

/// Empty if the index beside the source is missing, or is another acquisition's.
NdtiffIndex read_ndtiff_index(const Source& source,
                              const std::vector<std::filesystem::path>& files) {
  const std::filesystem::path path = source.path.parent_path() / "NDTiff.index";
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  const File file = File::open(path);
  if (file.size() > kMaxDescriptionBytes)
    throw Malformed("its NDTiff.index is over the limit of 256 MiB");
  NdtiffIndex index;
  for (NdtiffEntry& entry : parse_ndtiff_index(file.read_text(0, file.size())))
    index[entry.file][entry.pixels] = std::move(entry.place);
  const auto is_listed = [&](const auto& one) { return index.contains(one.filename()); };
  return std::ranges::any_of(files, is_listed) ? index : NdtiffIndex{};
}

struct NdtiffImages {
  std::vector<std::filesystem::path> files;
  std::vector<PageAddress> pages;
  std::vector<NdtiffPlace> places;
  /// How many pages have no place.
  Index unplaced = 0;
};

void add_ndtiff_file(const std::filesystem::path& path, const TiffFile& file, const PageKind& kind,
                     std::map<std::uint64_t, NdtiffPlace> listed, NdtiffImages& images) {
  for (const PageSummary& summary : list_pages(file)) {
    const Page page = read_page(file, file.directory(summary.directory));
    if (page.kind != kind) throw Malformed("the images of its NDTiff set differ in size or type");
    auto entry = listed.extract(page.offsets.front());
    std::optional<NdtiffPlace> place =
        entry ? std::move(entry.mapped())
              : parse_ndtiff_page(file.text(page.directory, Tag::micromanager_metadata));
    if (place) {
      images.pages.push_back({images.files.size(), summary.directory});
      images.places.push_back(std::move(*place));
    } else {
      ++images.unplaced;
    }
  }
  if (!listed.empty())
    throw Malformed("the file is truncated or damaged: NDTiff.index lists an image that it lacks");
  images.files.push_back(path);
}

NdtiffImages find_ndtiff_images(const Source& source, const nlohmann::json& summary,
                                const PageKind& kind) {
  std::vector<std::filesystem::path> files = files_sharing_name(source, "NDTiffStack");
  files.push_back(source.path);
  NdtiffIndex index = read_ndtiff_index(source, files);
  for (const auto& entry : index) {
    const std::filesystem::path path = source.path.parent_path() / entry.first;
    if (std::ranges::find(files, path) != files.end()) continue;
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) {
      throw Malformed("its NDTiff.index lists " + excerpt(entry.first) + ", which is missing");
    }
    files.push_back(path);
  }
  sort_by_name(files);
  NdtiffImages images;
  for (const std::filesystem::path& path : files) {
    const auto add = [&] {
      const TiffFile file(path);
      if (!index.contains(path.filename()) && read_ndtiff_summary(file) != summary) return;
      add_ndtiff_file(path, file, kind, std::move(index[path.filename()]), images);
    };
    path == source.path ? add() : naming_errors(path, add);
  }
  return images;
}

/// Micro-Manager 2 states the pixel size with each image.
void add_ndtiff_calibration(const Source& source, const nlohmann::json& summary,
                            DatasetInfo& info) {
  const VoxelSize from_tags = info.voxel_size;
  add_summary_calibration(source, summary, info);
  VoxelSize& size = info.voxel_size;
  if (size.x) return;
  const nlohmann::json page =
      parse_json_object(source.file.text(source.first, Tag::micromanager_metadata));
  const std::optional<double> pixel = to_micrometres(json_member(page, "PixelSizeUm", 0.0));
  size = {size.z, pixel ? pixel : from_tags.y, pixel ? pixel : from_tags.x};
}

void arrange_ndtiff_pages(const Source& source, const nlohmann::json& summary, Series& series) {
  DatasetInfo& info = series.info;
  const NdtiffImages images = find_ndtiff_images(source, summary, series.kind);
  if (images.pages.empty()) {
    info.notes.emplace_back("it is an NDTiff without its NDTiff.index, so its pages have no axes");
    return;
  }
  const NdtiffLayout layout = arrange_ndtiff(images.places);
  info.format = "ndtiff";
  info.files = images.files;
  info.axes = layout.axes;
  info.notes = layout.notes;
  std::map<Index, PageAddress> placed;
  for (const auto& [plane, image] : layout.images) placed[plane] = images.pages[image];
  place_pages(placed, 0, series);
  if (images.unplaced > 0) {
    info.notes.push_back("leaving out " + std::to_string(images.unplaced) +
                         " of its pages, which NDTiff.index does not list");
  }
  add_ndtiff_calibration(source, summary, info);
  for (Index channel = 0; channel < info.size_of('C'); ++channel) {
    const std::size_t image = layout.images[channel * pages_per_step(info, 'C')];
    info.channels.push_back({.name = ndtiff_channel_name(images.places[image])});
  }
  add_micromanager_acquisition(summary, series);
  if (layout.with_gaps.find('Z') != std::string::npos) info.voxel_size.z.reset();
  if (layout.with_gaps.find('T') != std::string::npos) info.frame_interval.reset();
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

std::optional<Series> ndtiff_series(const Source& source) {
  const nlohmann::json summary = read_ndtiff_summary(source.file);
  if (summary.is_null()) return std::nullopt;
  Series series = page_series(source);
  blaming_description(source, [&] { arrange_ndtiff_pages(source, summary, series); });
  return series;
}

}  // namespace rldecon::io::tiff
