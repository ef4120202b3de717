#include "src/formats/tiff/series.hpp"

#include <algorithm>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {
namespace {

/// Not every writer marks its thumbnails, but they are small and of 8 bits.
bool looks_like_thumbnail(const PageKind& kind, const PageKind& full) {
  return kind.type.bits == 8 && 2 * kind.height <= full.height && 2 * kind.width <= full.width;
}

/// The kinds of page in the file, in order of appearance, without thumbnails.
std::vector<PageKind> image_kinds(const Source& source, std::vector<std::string>& notes) {
  constexpr std::size_t kMostKinds = 1000;
  std::vector<PageKind> kinds;
  for (const PageSummary& page : source.pages) {
    if (page.auxiliary || std::ranges::find(kinds, page.kind) != kinds.end()) continue;
    if (kinds.size() == kMostKinds) throw Malformed("its pages have too many different sizes");
    kinds.push_back(page.kind);
  }
  const PageKind largest =
      std::ranges::max(kinds, {}, [](const PageKind& kind) { return kind.height * kind.width; });
  std::erase_if(kinds, [&](const PageKind& kind) {
    if (!looks_like_thumbnail(kind, largest)) return false;
    notes.push_back("skipping its pages of " + to_string(kind) + " as thumbnails");
    return true;
  });
  return kinds;
}

/// Programs with nothing to say of the pixel size write 1, or a screen's or a printer's resolution.
VoxelSize stated_resolution(const Source& source) {
  const std::uint64_t unit = source.file.integer(source.first, Tag::resolution_unit, 2);
  if (unit != 2 && unit != 3) return {};
  const VoxelSize size = resolution_in(source, unit == 2 ? "inch" : "cm");
  const double finest_printer = unit == 2 ? 25400.0 / 1200 : 25400.0 / 300 - 1;
  return size.x && *size.x < finest_printer ? size : VoxelSize{};
}

}  // namespace

Page read_page(const TiffFile& file, const PageAddress& address) {
  Page page = read_page(file, file.directory(address.directory));
  std::uint64_t floor = address.wrapped_after;
  for (std::uint64_t& offset : page.offsets) {
    offset += address.shift;
    if (floor == 0) continue;
    offset = floor + static_cast<std::uint32_t>(offset - floor);
    floor = offset;
  }
  return page;
}

Source::Source(const std::filesystem::path& file_path, std::optional<Index> wanted_image)
    : path(file_path), image(wanted_image), file(file_path), pages(list_pages(file)) {
  const auto page = std::ranges::find(pages, false, &PageSummary::auxiliary);
  if (page == pages.end()) throw Malformed("the TIFF holds only thumbnails");
  first = file.directory(page->directory);
  description = file.text(first, Tag::description);
}

Series page_series(const Source& source) {
  Series series{
      .info = {.format = "tiff", .voxel_size = stated_resolution(source), .files = {source.path}}};
  const std::vector<PageKind> kinds = image_kinds(source, series.info.notes);
  if (kinds.size() > 1 && !source.image) {
    std::vector<std::string> names;
    names.reserve(kinds.size());
    for (const PageKind& kind : kinds) names.push_back(to_string(kind));
    throw Malformed("its pages differ in size or type: " + list_some(names) +
                    "; pick one kind, as in " + source.path.string() + ":0");
  }
  if (kinds.size() > 1) check_image_number(source, std::ssize(kinds));
  series.kind = kinds[kinds.size() > 1 ? source.image.value_or(0) : 0];
  series.images = std::ssize(kinds);
  for (const PageSummary& page : source.pages) {
    if (!page.auxiliary && page.kind == series.kind)
      series.pages.push_back({.directory = page.directory});
  }
  series.info.axes = {{'I', std::ssize(series.pages)}};
  return series;
}

void extend_contiguously(const Source& source, Index count, Series& series) {
  if (series.pages.size() != 1 || count == 1) return;
  const PageAddress first = series.pages.front();
  const Page page = read_page(source.file, first);
  std::uint64_t bytes = 0;
  for (std::size_t chunk = 0; chunk < page.offsets.size(); ++chunk) {
    if (!page.raw || page.offsets[chunk] != page.offsets.front() + bytes) return;
    bytes += page.stored_bytes[chunk];
  }
  // A page that was cut out of a stack may keep its description. Then its directory, not the next
  // plane, follows its data.
  const std::uint64_t start = page.offsets.front();
  if (static_cast<std::uint64_t>(count) > (source.file.file().size() - start) / bytes ||
      (first.directory > start && first.directory < start + count * bytes)) {
    refuse_description(source, "the file is truncated: its description claims " +
                                   std::to_string(count) + " planes, more than it holds");
  }
  for (Index i = 1; i < count; ++i)
    series.pages.push_back({.directory = first.directory, .shift = i * bytes});
}

void refuse_description(const Source& source, const std::string& problem) {
  throw Malformed(problem + "; copy it again, or read just its pages as " + source.path.string() +
                  ":pages");
}

void check_page_count(const Source& source, const Series& series) {
  const Index claimed = series.info.plane_count();
  if (claimed == std::ssize(series.pages)) return;
  refuse_description(source, "the file is truncated or mislabelled: its description claims " +
                                 std::to_string(claimed) + " planes, but it holds " +
                                 std::to_string(series.pages.size()));
}

void check_image_number(const Source& source, Index count) {
  if (!source.image || *source.image < count) return;
  throw Malformed("there is no image " + std::to_string(*source.image) + "; the file holds " +
                  std::to_string(count) + ", counted from 0");
}

VoxelSize resolution_in(const Source& source, std::string_view unit) {
  const auto size = [&](Tag tag) -> std::optional<double> {
    const double pixels = source.file.rational(source.first, tag).value_or(0);
    return pixels > 0 ? to_micrometres(1 / pixels, unit) : std::nullopt;
  };
  return {.y = size(Tag::y_resolution), .x = size(Tag::x_resolution)};
}

}  // namespace rldecon::io::tiff
