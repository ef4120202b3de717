#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "src/formats/file.hpp"
#include "src/formats/sample_type.hpp"
#include "src/formats/volume_writer.hpp"

// Every output file is written in the same way: first the samples, as bare planes or compressed
// strips, and only at the end the structure that makes them a TIFF, HDF5 or .npy file. So an
// unfinished file has no structure that a kill could damage, and no program mistakes it for a
// finished one.
namespace rldecon::io {

static_assert(std::endian::native == std::endian::little, "outputs are declared little-endian");

/// What an output holds, and how it is cut up.
struct OutputLayout {
  OutputLayout(const std::filesystem::path& path, const Dimensions& size,
               const WriteOptions& options);

  OutputFormat format;
  Dimensions dimensions;
  SampleType type;
  bool compressed;
  /// The axes that are stored: "YX", after T, C and Z where they are needed.
  std::string axes;
  /// Compressed planes are cut into strips of this many rows.
  Index strip_height;

  [[nodiscard]] std::vector<Index> shape() const;
  /// What a volume that was never written holds. NaN cannot pass for a dark frame.
  [[nodiscard]] float missing_value() const {
    return type.kind == SampleType::Kind::floating ? NAN : 0;
  }
  [[nodiscard]] Index plane_count() const {
    return dimensions.volume_count() * dimensions.volume.depth;
  }
  [[nodiscard]] Index row_bytes() const {
    return dimensions.volume.width * static_cast<Index>(type.bytes());
  }
  [[nodiscard]] std::uint64_t plane_bytes() const { return dimensions.volume.height * row_bytes(); }
  [[nodiscard]] std::uint64_t data_bytes() const { return plane_count() * plane_bytes(); }
  [[nodiscard]] Index strips_in_plane() const {
    return (dimensions.volume.height + strip_height - 1) / strip_height;
  }
  [[nodiscard]] Index volume_index(Slot slot) const {
    return slot.frame * dimensions.channels + slot.channel;
  }
  [[nodiscard]] Slot slot_of(Index volume) const {
    return {volume / dimensions.channels, volume % dimensions.channels};
  }
  /// Where a plane comes among all of them. ImageJ has channels inside depths.
  [[nodiscard]] Index plane_position(Slot slot, Index z) const;
  /// The alignment of the first sample: a page if the planes are large enough to bypass the cache.
  [[nodiscard]] std::uint64_t data_alignment() const;
};

/// What must stay the same for a recording to be continued, in words. `strip_height` is 0 unless it
/// is compressed and unfinished.
std::string describe_layout(const Dimensions& dimensions, SampleType type, double scale,
                            Index strip_height = 0);

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// What one write has put into a file.
struct HashedRange {
  ByteRange range;
  std::uint64_t hash = 0;
};

/// The start of an output, as it is settled before any sample is written.
struct Head {
  /// Where the samples start.
  std::uint64_t bytes = 0;
  /// What the format needs to be given back at the end.
  std::string seed;
};

/// A file that holds every sample and nothing else yet.
struct FilledFile {
  const File& file;
  std::filesystem::path path;
  Head head;
  /// Where the samples end, which is the file's end.
  std::uint64_t end = 0;
  /// The strips of a volume, plane by plane. Uncompressed, a plane is one strip.
  std::function<std::vector<ByteRange>(Slot)> strips;
  Provenance provenance;
};

Head tiff_head(const OutputLayout& layout);
Head npy_head(const OutputLayout& layout);
/// Lets the HDF5 library lay out `file`, which is at `path`.
Head hdf5_head(const OutputLayout& layout, const File& file, const std::filesystem::path& path);

/// These add the structure in place. After a failure they can be run again.
void finish_tiff(const OutputLayout& layout, const FilledFile& filled);
void finish_npy(const OutputLayout& layout, const FilledFile& filled);
void finish_hdf5(const OutputLayout& layout, const FilledFile& filled);

/// HDF5 cannot adopt compressed strips where they lie, so this copies them to a file at `path`.
void assemble_hdf5(const OutputLayout& layout, const FilledFile& filled,
                   const std::filesystem::path& path);

}  // namespace rldecon::io
