#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "src/formats/dataset.hpp"

// Where the images of a Micro-Manager NDTiff set lie, and which array they form.
namespace rldecon::io::tiff {

/// An image's number or name along each axis, as in {"channel": "GFP", "z": -2}.
using NdtiffPlace = std::map<std::string, std::variant<std::int64_t, std::string>>;

struct NdtiffEntry {
  NdtiffPlace place;
  /// A file beside the index, and the offset of the image's pixels in it.
  std::string file;
  std::uint64_t pixels = 0;
};

/// Reads NDTiff.index up to its end, its unused room, or an entry that was cut short. Throws
/// Malformed.
std::vector<NdtiffEntry> parse_ndtiff_index(std::string_view bytes);

/// The "Axes" in the JSON of a page, which not every writer adds. Throws Malformed.
std::optional<NdtiffPlace> parse_ndtiff_page(std::string_view text);

/// Empty if its channel goes by a number, or it has none.
std::string ndtiff_channel_name(const NdtiffPlace& place);

struct NdtiffLayout {
  /// Slowest first, in the order of acquisition.
  std::vector<Axis> axes;
  /// Which image a plane is, for those that were recorded. Planes count in row-major order.
  std::map<Index, std::size_t> images;
  /// The letters of the axes whose numbers do not go up by 1.
  std::string with_gaps;
  std::vector<std::string> notes;
};

/// Arranges at least one image, given in the order of acquisition. Numbers go upwards, and names
/// in the order of their first use. Throws Malformed.
NdtiffLayout arrange_ndtiff(const std::vector<NdtiffPlace>& places);

}  // namespace rldecon::io::tiff
