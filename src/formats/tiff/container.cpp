// The directories are written here and not by libtiff, which puts one after each plane. ImageJ
// reads an uncompressed stack as one block, and tiles and resumed runs need planes at fixed
// offsets.

#include <tiff.h>

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/formats/channel.hpp"
#include "src/formats/tiff/imagej_description.hpp"
#include "src/formats/tiff/imagej_metadata.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/formats/tiff/tags.hpp"
#include "src/formats/write/container.hpp"

namespace rldecon::io {
namespace {

using tiff::Dialect;
using tiff::FieldType;
using tiff::Tag;

/// Room for the first directory with its texts.
constexpr std::uint64_t kFirstDirectoryBytes = 64 << 20;

void append_integer(std::string& bytes, std::uint64_t value, std::uint64_t size) {
  for (std::uint64_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
}

class DirectoryBuilder {
 public:
  explicit DirectoryBuilder(Dialect dialect) : dialect_(dialect) {}

  void add_bytes(Tag tag, FieldType type, std::uint64_t count, std::string bytes) {
    fields_.push_back({tag, type, count, std::move(bytes)});
  }
  void add_text(Tag tag, const std::string& text) {
    add_bytes(tag, FieldType::ascii, text.size() + 1, text + '\0');
  }
  void add(Tag tag, FieldType type, const std::vector<std::uint64_t>& values) {
    std::string bytes;
    for (const std::uint64_t value : values) {
      append_integer(bytes, value,
                     type == FieldType::uint16   ? 2
                     : type == FieldType::uint64 ? 8
                                                 : 4);
    }
    add_bytes(tag, type, values.size() / (type == FieldType::rational ? 2 : 1), std::move(bytes));
  }

  /// The directory as it is stored at `offset`, followed by its longer values. Unless it is the
  /// last, the next one follows directly.
  std::string encode(std::uint64_t offset, bool last) {
    std::ranges::sort(fields_, {}, &Field::tag);
    const std::uint64_t word = dialect_.word();
    const std::uint64_t values_start =
        offset + dialect_.entry_count() + fields_.size() * dialect_.entry() + word;
    std::string table;
    std::string values;
    append_integer(table, fields_.size(), dialect_.entry_count());
    for (const Field& field : fields_) {
      append_integer(table, static_cast<std::uint64_t>(field.tag), 2);
      append_integer(table, static_cast<std::uint64_t>(field.type), 2);
      append_integer(table, field.count, word);
      if (field.bytes.size() <= word) {
        table += field.bytes + std::string(word - field.bytes.size(), '\0');
      } else {
        append_integer(table, values_start + values.size(), word);
        values += field.bytes + std::string(field.bytes.size() % 2, '\0');
      }
    }
    append_integer(table, last ? 0 : values_start + values.size(), word);
    return table + values;
  }

 private:
  struct Field {
    Tag tag;
    FieldType type;
    std::uint64_t count;
    std::string bytes;
  };
  Dialect dialect_;
  std::vector<Field> fields_;
};

/// Pixels in a `unit` of micrometres, as a fraction of 32-bit integers with all the digits that
/// fit.
std::vector<std::uint64_t> resolution_fraction(std::optional<double> pixel, double unit) {
  if (!pixel) return {1, 1};
  // A power of ten above the line keeps a size such as 0.1625 exact.
  double numerator = 1e9;
  while (numerator > 1 && numerator * *pixel / unit > UINT32_MAX) numerator /= 10;
  const double denominator =
      std::clamp<double>(std::round(numerator * *pixel / unit), 1, UINT32_MAX);
  return {static_cast<std::uint64_t>(numerator), static_cast<std::uint64_t>(denominator)};
}

void add_imagej_metadata(DirectoryBuilder& directory, const Dimensions& dimensions,
                         const Provenance& provenance) {
  std::string bytes;
  std::vector<std::uint64_t> sizes;
  for (const std::string& block : tiff::format_imagej_blocks(dimensions, provenance)) {
    bytes += block;
    sizes.push_back(block.size());
  }
  directory.add(Tag::imagej_metadata_bytes, FieldType::uint32, sizes);
  directory.add_bytes(Tag::imagej_metadata, FieldType::uint8, bytes.size(), bytes);

  // ImageJ keeps the colour of a single channel in a palette of 256, whatever the samples' type.
  const std::uint32_t colour = provenance.channels.front().colour.value_or(kWhite);
  if (dimensions.channels > 1 || colour == kWhite) return;
  std::vector<std::uint64_t> palette;
  for (const unsigned char level : tiff::imagej_ramp(colour)) palette.push_back(level * 256);
  directory.add(Tag::colour_map, FieldType::uint16, palette);
}

void describe_file(DirectoryBuilder& directory, const OutputLayout& layout,
                   const FilledFile& filled) {
  directory.add_text(Tag::software, "rldecon " + filled.provenance.version);
  if (layout.format == OutputFormat::imagej) {
    directory.add_text(Tag::description,
                       tiff::format_imagej_description(layout.dimensions, filled.provenance));
    add_imagej_metadata(directory, layout.dimensions, filled.provenance);
  } else {
    directory.add_text(Tag::description,
                       tiff::format_ome_xml(layout.dimensions, layout.type, filled.provenance));
  }
}

DirectoryBuilder describe_plane(const OutputLayout& layout, const VoxelSize& voxel, Dialect dialect,
                                std::span<const ByteRange> strips) {
  DirectoryBuilder directory(dialect);
  const auto add_short = [&](Tag tag, std::uint64_t value) {
    directory.add(tag, FieldType::uint16, {value});
  };
  const auto add_long = [&](Tag tag, std::uint64_t value) {
    directory.add(tag, FieldType::uint32, {value});
  };
  add_long(Tag::width, layout.dimensions.volume.width);
  add_long(Tag::height, layout.dimensions.volume.height);
  add_long(Tag::rows_per_strip, layout.strip_height);
  add_short(Tag::bits_per_sample, layout.type.bits);
  add_short(Tag::sample_format, layout.type.kind == SampleType::Kind::floating ? SAMPLEFORMAT_IEEEFP
                                                                               : SAMPLEFORMAT_UINT);
  add_short(Tag::samples_per_pixel, 1);
  add_short(Tag::photometric, PHOTOMETRIC_MINISBLACK);
  add_short(Tag::compression, layout.compressed ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE);

  // ImageJ takes the unit from its description.
  const bool centimetres = layout.format != OutputFormat::imagej && voxel.x;
  add_short(Tag::resolution_unit, centimetres ? RESUNIT_CENTIMETER : RESUNIT_NONE);
  const double unit = centimetres ? 1e4 : 1;
  directory.add(Tag::x_resolution, FieldType::rational, resolution_fraction(voxel.x, unit));
  directory.add(Tag::y_resolution, FieldType::rational,
                resolution_fraction(voxel.y ? voxel.y : voxel.x, unit));

  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> sizes;
  for (const ByteRange& strip : strips) {
    offsets.push_back(strip.offset);
    sizes.push_back(strip.bytes);
  }
  const FieldType word = dialect.big ? FieldType::uint64 : FieldType::uint32;
  directory.add(Tag::strip_offsets, word, offsets);
  directory.add(Tag::strip_bytes, word, sizes);
  return directory;
}

/// Whether 32-bit offsets might not reach the directories that follow `end`.
bool outgrows_classic(const OutputLayout& layout, std::uint64_t end) {
  const std::uint64_t directory_bytes = 256 + 8 * layout.strips_in_plane();
  return end + layout.plane_count() * directory_bytes + kFirstDirectoryBytes > UINT32_MAX;
}

/// ImageJ cannot read BigTIFF. Past 4 GB it writes and expects one directory, before the planes.
bool has_single_directory(const OutputLayout& layout) {
  return layout.format == OutputFormat::imagej && !layout.compressed &&
         outgrows_classic(layout, layout.data_bytes()) && layout.plane_bytes() <= UINT32_MAX;
}

/// Writes a directory for each of the first `count` planes, from `offset` to no further than
/// `limit`.
void write_directories(const OutputLayout& layout, const FilledFile& filled, Dialect dialect,
                       Index count, std::uint64_t offset, std::uint64_t limit) {
  const Dimensions& dimensions = layout.dimensions;
  const Index planes_in_frame = dimensions.channels * dimensions.volume.depth;
  const Index in_plane = layout.strips_in_plane();
  for (Index first = 0; first < count; first += planes_in_frame) {
    std::vector<std::vector<ByteRange>> planes(planes_in_frame);
    for (Index channel = 0; channel < dimensions.channels; ++channel) {
      const std::vector<ByteRange> strips = filled.strips({first / planes_in_frame, channel});
      for (Index z = 0; z < dimensions.volume.depth; ++z) {
        const auto own = strips.begin() + z * in_plane;
        planes[layout.plane_position({0, channel}, z)].assign(own, own + in_plane);
      }
    }
    std::string bytes;
    for (Index plane = first; plane < std::min(first + planes_in_frame, count); ++plane) {
      DirectoryBuilder directory =
          describe_plane(layout, filled.provenance.voxel_size, dialect, planes[plane - first]);
      if (plane == 0) describe_file(directory, layout, filled);
      bytes += directory.encode(offset + bytes.size(), plane + 1 == count);
    }
    if (offset + bytes.size() > limit)
      throw StorageError(filled.file.name() + ": its metadata are too long for a TIFF");
    filled.file.write(offset, bytes);
    offset += bytes.size();
  }
}

}  // namespace

Head tiff_head(const OutputLayout& layout) {
  return {has_single_directory(layout) ? kFirstDirectoryBytes : layout.data_alignment()};
}

void finish_tiff(const OutputLayout& layout, const FilledFile& filled) {
  const bool single = has_single_directory(layout);
  const Dialect dialect{.big = !single && outgrows_classic(layout, filled.end - filled.head.bytes)};
  const std::uint64_t first = single ? dialect.header() : filled.end + filled.end % 2;
  const std::uint64_t limit = single ? filled.head.bytes : dialect.big ? UINT64_MAX : UINT32_MAX;
  write_directories(layout, filled, dialect, single ? 1 : layout.plane_count(), first, limit);

  std::string header = "II";
  append_integer(header, dialect.version(), 2);
  if (dialect.big) append_integer(header, dialect.word(), 4);
  append_integer(header, first, dialect.word());
  filled.file.write(0, header);
}

}  // namespace rldecon::io
