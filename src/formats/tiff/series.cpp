#include "src/formats/tiff/series.hpp"

#include <tiffio.h>

#include <algorithm>
#include <set>

#include "src/formats/palette.hpp"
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

VoxelSize stated_resolution(const Source& source) {
  const std::uint64_t unit = source.file.integer(source.first, Tag::resolution_unit, 2);
  if (unit != 2 && unit != 3) return {};
  return resolution_in(source, unit == 2 ? "inch" : "cm");
}

/// Deconvolution takes every number for an amount of light, which in a TIFF it need not be.
std::optional<std::string> photometric_note(const TiffFile& file, const PageSummary& page) {
  const auto not_light = [](const std::string& what) {
    return "its numbers are " + what +
           ", not amounts of light, and are read as stored; convert it to greyscale or RGB";
  };
  const Directory directory = file.directory(page.directory);
  switch (page.photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_MASK:
    case 34892:  // DNG's linear raw data
      return std::nullopt;
    case PHOTOMETRIC_MINISWHITE:
      // One bit a pixel is a mask, and tifffile marks every array of booleans this way.
      if (page.kind.type.bits == 1) return std::nullopt;
      return "it is marked as inverted (min-is-white), but is read as stored, with the largest "
             "number as the brightest; if 0 stands for the most light, invert it first";
    case PHOTOMETRIC_PALETTE: {
      const Entry* map = directory.find(Tag::colour_map);
      if (map == nullptr || map->type != FieldType::uint16) return std::nullopt;
      return palette_note(file.integers(*map, 3 << 16));
    }
    case PHOTOMETRIC_SEPARATED:
      return not_light("inks (CMYK)");
    case PHOTOMETRIC_YCBCR:
      // The JPEG codec turns them back into RGB.
      if (file.integer(directory, Tag::compression, 0) == COMPRESSION_JPEG) return std::nullopt;
      return not_light("luma and chroma (YCbCr)");
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
      return not_light("L*a*b* colours");
    case PHOTOMETRIC_CFA:
      return "its pixels are a mosaic of colours (CFA), and are read as one image; demosaic it "
             "first";
    default:
      return not_light("of photometric kind " + std::to_string(page.photometric));
  }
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

Series page_series(const Source& source, const char* format) {
  Series series{
      .info = {.format = format, .voxel_size = stated_resolution(source), .files = {source.path}}};
  const std::vector<PageKind> kinds = image_kinds(source, series.info.notes);
  if (kinds.size() > 1 && !source.image) {
    throw Malformed("its pages differ in size or type: {}; pick one kind, as in {}:0",
                    list_some(kinds, [](const PageKind& kind) { return to_string(kind); }),
                    source.path.string());
  }
  series.images = std::ssize(kinds);
  if (series.images > 1) check_image_number(source, series.images);
  series.kind = kinds[series.images > 1 ? *source.image : 0];
  for (const PageSummary& page : source.pages) {
    if (!page.auxiliary && page.kind == series.kind)
      series.pages.push_back({.directory = page.directory});
  }
  series.info.axes = {{'I', std::ssize(series.pages)}};
  return series;
}

void add_photometric_notes(const Source& source, Series& series) {
  std::set<std::uint64_t> seen;
  for (const PageSummary& page : source.pages) {
    if (page.auxiliary || page.kind != series.kind || !seen.insert(page.photometric).second)
      continue;
    if (const auto note = photometric_note(source.file, page)) series.info.notes.push_back(*note);
    // Every real kind would fit, and a damaged file could have one for each page.
    if (seen.size() == 16) return;
  }
}

Index pages_per_step(const DatasetInfo& info, char axis_name) {
  const auto axis = std::ranges::find(info.axes, axis_name, &Axis::name);
  return axis == info.axes.end() ? 1
                                 : count_planes(std::span(axis + 1, info.axes.end()), &Axis::size);
}

void extend_contiguously(const Source& source, Index count, Series& series) {
  if (series.pages.size() != 1 || count == 1) return;
  const PageAddress first = series.pages.front();
  const Page page = read_page(source.file, first);
  if (page.is_unfinished) return;
  std::uint64_t bytes = 0;
  for (std::size_t chunk = 0; chunk < page.offsets.size(); ++chunk) {
    if (!page.raw || page.offsets[chunk] != page.offsets.front() + bytes) return;
    bytes += page.stored_bytes[chunk];
  }
  // A page that was cut out of a stack may keep its description. Then its directory, not the next
  // plane, follows its data.
  const std::uint64_t start = page.offsets.front();
  if (static_cast<std::uint64_t>(count) > (source.file.size() - start) / bytes ||
      (first.directory > start && first.directory < start + count * bytes)) {
    refuse_description(
        source,
        fmt::format("the file is truncated: its description claims {} planes, more than it holds",
                    count));
  }
  for (Index i = 1; i < count; ++i)
    series.pages.push_back({.directory = first.directory, .shift = i * bytes});
}

void place_pages(const std::map<Index, PageAddress>& placed, std::size_t outer, Series& series) {
  // Gaps take memory too, so a few pages may not claim millions.
  constexpr Index kMostPlanesAPage = 64;
  std::vector<Axis>& axes = series.info.axes;
  const Index planes = series.info.plane_count();
  if (planes > kMostPlanesAPage * std::ssize(placed))
    throw Malformed("its axes make {} planes, but it has {} images", planes, placed.size());

  const Axis axis = outer < axes.size() ? axes[outer] : Axis{};
  const Index stride =
      count_planes(std::span(axes).subspan(std::min(outer + 1, axes.size())), &Axis::size);
  const auto step_of = [&](Index plane) { return plane / stride % axis.size; };
  std::vector<Index> counts(axis.size);
  for (const auto& entry : placed) ++counts[step_of(entry.first)];
  // A scan may run downwards, and then it stops in its first step.
  const auto last = std::ranges::max_element(placed, {}, [](const auto& entry) {
    return std::pair(entry.second.file, entry.second.directory);
  });
  const Index final_step = axis.name == 'T' ? axis.size - 1 : step_of(last->first);
  const bool has_stopped =
      axis.size > 1 && axis.name != 'C' && (final_step == 0 || final_step == axis.size - 1) &&
      std::ranges::count_if(counts, [&](Index n) { return n <= counts[final_step]; }) == 1;
  if (has_stopped) {
    --axes[outer].size;
    series.info.notes.push_back(
        axis.name == 'T'
            ? "leaving out its last time point, which is incomplete"
            : fmt::format("leaving out its last step along {}, which is incomplete", axis.name));
  }

  series.pages.clear();
  for (Index plane = 0; plane < planes; ++plane) {
    if (has_stopped && step_of(plane) == final_step) continue;
    series.pages.push_back(placed.contains(plane) ? placed.at(plane) : PageAddress{});
  }
  if (const Index gaps = std::ranges::count(series.pages, 0U, &PageAddress::directory); gaps > 0) {
    series.info.notes.push_back(
        fmt::format("{} of its {} planes were never recorded, so a frame that needs one fails",
                    gaps, series.pages.size()));
  }
}

void refuse_description(const Source& source, const std::string& problem) {
  throw Malformed("{}; copy it again, or read just its pages as {}:pages", problem,
                  source.path.string());
}

void check_page_count(const Source& source, const Series& series) {
  const Index claimed = series.info.plane_count();
  if (claimed == std::ssize(series.pages)) return;
  refuse_description(
      source,
      fmt::format(
          "the file is truncated or mislabelled: its description claims {} planes, but it holds {}",
          claimed, series.pages.size()));
}

void check_image_number(const Source& source, Index count) {
  if (!source.image || *source.image < count) return;
  throw Malformed("there is no image {}; the file holds {}, counted from 0", *source.image, count);
}

VoxelSize resolution_in(const Source& source, std::string_view unit, double units) {
  const auto size = [&](Tag tag) -> std::optional<double> {
    const double pixels = source.file.rational(source.first, tag);
    return pixels > 0 ? to_voxel_side(units / pixels, unit) : std::nullopt;
  };
  return {.y = size(Tag::y_resolution), .x = size(Tag::x_resolution)};
}

}  // namespace rldecon::io::tiff
