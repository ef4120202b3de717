#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/formats/dataset.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/tiff/page.hpp"

// TIFF stores a flat run of pages. Each kind of microscope file has its own way to say which
// array they form.
namespace rldecon::io::tiff {

struct PageAddress {
  /// An index into DatasetInfo::files.
  std::size_t file = 0;
  /// 0 for a plane that was never recorded.
  std::uint64_t directory = 0;
  /// Added to the page's offsets, for a plane that follows the first and has no directory.
  std::uint64_t shift = 0;
  /// If not 0, the page's offsets lost their bits above the 32nd, and its data start from here.
  std::uint64_t wrapped_after = 0;
};

/// Reads the page at `address`, with its offsets made true.
Page read_page(const TiffFile& file, const PageAddress& address);

struct Series {
  /// Its axes are those that count pages: Y, X and the samples of a pixel are added later.
  DatasetInfo info;
  PageKind kind;
  /// In row-major order over those axes.
  std::vector<PageAddress> pages;
  /// The letter for the samples of a pixel.
  char sample_axis = 'S';
  /// How many images the file offers, of which this is the one that was asked for.
  Index images = 1;
};

/// The file that was named.
struct Source {
  Source(const std::filesystem::path& file_path, std::optional<Index> wanted_image);

  std::filesystem::path path;
  /// The number after the colon.
  std::optional<Index> image;
  TiffFile file;
  std::vector<PageSummary> pages;
  /// Of the first page that is no thumbnail.
  Directory first;
  std::string description;
};

/// The pages in file order along one axis, without thumbnails.
Series page_series(const Source& source, const char* format = "tiff");

/// Each of these gives nothing unless the file is of its kind.
std::optional<Series> imagej_series(const Source& source);
std::optional<Series> lsm_series(const Source& source);
std::optional<Series> micromanager_series(const Source& source);
std::optional<Series> ndtiff_series(const Source& source);
std::optional<Series> ome_series(const Source& source);
std::optional<Series> scanimage_series(const Source& source);
std::optional<Series> stk_series(const Source& source);
std::optional<Series> tifffile_series(const Source& source);

/// Adds the pixel size, bit depth and channel from a MetaMorph or MetaXpress description, if it is
/// one.
void add_metaseries_calibration(const std::string& description, DatasetInfo& info);

/// Adds a note for each way in which the numbers of the series' pages are not amounts of light.
void add_photometric_notes(const Source& source, Series& series);

/// How many pages apart two neighbours along one of a series' axes are, or 1 if it has no such
/// axis.
Index pages_per_step(const DatasetInfo& info, char axis_name);

/// From the Zeiss structure at `offset`, for pages of `count` channels.
std::vector<Channel> lsm_channels(const TiffFile& file, std::uint64_t offset, Index count);

/// Makes a series of one uncompressed page `count` long, with planes that follow its data.
void extend_contiguously(const Source& source, Index count, Series& series);

/// Sets the pages of a series that has its axes, from `placed`, which is by plane. An acquisition
/// may stop within the last step of axis `outer`, which is then left out. It may also skip planes,
/// as for a channel without a stack. Throws Malformed if it has hardly any.
void place_pages(const std::map<Index, PageAddress>& placed, std::size_t outer, Series& series);

/// Throws Malformed because a description and the pages disagree.
[[noreturn]] void refuse_description(const Source& source, const std::string& problem);
/// Gives the result of `action`, and calls refuse_description if it fails.
template <class Action>
auto blaming_description(const Source& source, const Action& action) {
  try {
    return action();
  } catch (const Malformed& error) {
    refuse_description(source, error.what());
  }
}
/// Calls refuse_description unless the series has as many pages as its axes ask for.
void check_page_count(const Source& source, const Series& series);
/// Throws Malformed unless the image that was asked for is among `count`.
void check_image_number(const Source& source, Index count);

/// From the resolution tags, which count the pixels in so many `units`.
VoxelSize resolution_in(const Source& source, std::string_view unit, double units = 1);

}  // namespace rldecon::io::tiff
