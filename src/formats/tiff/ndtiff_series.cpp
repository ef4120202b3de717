// Micro-Manager's NDTiff, versions 2 and 3. NDTiff.index places the images. A page may place itself
// too, which serves where that is missing or cut short.

#include <algorithm>
#include <map>

#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/micromanager_acquisition.hpp"
#include "src/formats/tiff/ndtiff_index.hpp"

namespace rldecon::io::tiff {
namespace {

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
  info.channels.resize(info.size_of('C'));
  for (const auto& [plane, image] : layout.images) {
    const Index channel = plane / pages_per_step(info, 'C') % info.size_of('C');
    info.channels[channel].name = ndtiff_channel_name(images.places[image]);
  }
  add_micromanager_acquisition(summary, series);
  if (layout.with_gaps.find('Z') != std::string::npos) info.voxel_size.z.reset();
  if (layout.with_gaps.find('T') != std::string::npos) info.frame_interval.reset();
}

}  // namespace

std::optional<Series> ndtiff_series(const Source& source) {
  const nlohmann::json summary = read_ndtiff_summary(source.file);
  if (summary.is_null()) return std::nullopt;
  Series series = page_series(source);
  blaming_description(source, [&] { arrange_ndtiff_pages(source, summary, series); });
  return series;
}

}  // namespace rldecon::io::tiff
