#pragma once

#include <cstdint>

namespace rldecon::io::tiff {

enum class Tag : std::uint16_t {
  new_subfile_type = 254,
  subfile_type = 255,
  width = 256,
  height = 257,
  bits_per_sample = 258,
  compression = 259,
  photometric = 262,
  fill_order = 266,
  description = 270,
  strip_offsets = 273,
  samples_per_pixel = 277,
  rows_per_strip = 278,
  strip_bytes = 279,
  x_resolution = 282,
  y_resolution = 283,
  planar_configuration = 284,
  resolution_unit = 296,
  software = 305,
  colour_map = 320,
  tile_width = 322,
  tile_height = 323,
  tile_offsets = 324,
  tile_bytes = 325,
  sample_format = 339,
  image_depth = 32997,
  stk_settings = 33628,
  stk_planes = 33629,
  lsm_info = 34412,
  imagej_metadata_bytes = 50838,
  imagej_metadata = 50839,
  micromanager_metadata = 51123,
};

/// The types of a tag's values that are told apart here.
enum class FieldType : std::uint16_t {
  uint8 = 1,
  ascii = 2,
  uint16 = 3,
  uint32 = 4,
  rational = 5,
  uint64 = 16,
};

/// The sizes that differ between classic TIFF and BigTIFF.
struct Dialect {
  bool big = false;

  /// An offset, a count of values, or the values that fit in an entry.
  [[nodiscard]] constexpr std::uint64_t word() const { return big ? 8 : 4; }
  /// The count of entries that starts a directory.
  [[nodiscard]] constexpr std::uint64_t entry_count() const { return big ? 8 : 2; }
  [[nodiscard]] constexpr std::uint64_t entry() const { return 4 + 2 * word(); }
  [[nodiscard]] constexpr std::uint64_t header() const { return 2 * word(); }
  [[nodiscard]] constexpr std::uint64_t version() const { return big ? 43 : 42; }
};

}  // namespace rldecon::io::tiff
