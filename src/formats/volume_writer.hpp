#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rldecon/names.hpp"
#include "rldecon/stack.hpp"
#include "src/formats/metadata.hpp"

namespace rldecon::io {

enum class OutputFormat { imagej, ome_tiff, hdf5, npy, ome_zarr };
enum class OutputType { float32, uint16 };
enum class Compression { none, deflate };

constexpr ChoiceNames<OutputType, 2> names_of(OutputType /*tag*/) {
  return {{{"float32", OutputType::float32}, {"uint16", OutputType::uint16}}};
}

constexpr ChoiceNames<Compression, 2> names_of(Compression /*tag*/) {
  return {{{"none", Compression::none}, {"deflate", Compression::deflate}}};
}

/// By extension, in any case: .tif, .ome.tif, .h5, .npy, .zarr and their longer spellings. Throws
/// InputError for any other.
OutputFormat output_format(const std::filesystem::path& path);

struct WriteOptions {
  OutputType type = OutputType::float32;
  /// Samples are multiplied by this as they are stored. Only for uint16.
  double scale = 1;
  Compression compression = Compression::none;
  /// For converting, compressing and writing; 0 uses every core.
  int threads = 0;
  VoxelSize voxel_size;
  /// The seconds from one frame to the next.
  std::optional<double> frame_interval;
  /// Images of depth 1, which get no Z axis.
  bool flat = false;
  /// What volumes that were never written hold.
  float missing_value = 0;
  /// The text of a JSON object, recorded in the file beside the version.
  std::string parameters = "{}";
  /// Recorded too. Work is resumed only if it is unchanged.
  std::string fingerprint;
  bool overwrite = false;

  /// A recording keeps its T axis even if it has one frame. It grows as `NAME.partial` beside a
  /// journal, and both outlive a kill or an error once they hold a finished volume.
  bool recording = false;
  /// Carry on with the recording at this path, partial or published, if there is one.
  bool resume = false;

  struct FrameRange {
    Index begin = 0;
    Index end = 0;
  };
  /// For an OME-Zarr recording that several processes write at once, this one's frames.
  std::optional<FrameRange> shard;
};

/// About how many bytes an output takes before compression.
std::uint64_t output_bytes(const Dimensions& dimensions, const WriteOptions& options);

/// The most host memory that a VolumeWriter takes when it is given boxes or views. Writing a
/// PlaneSource takes a plane of floats more. `path` matters only if it names a Zarr store.
std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options,
                         const std::filesystem::path& path = {});

/// Writes a T, C, Z, Y, X array piece by piece, in any order, holding a few MB a thread.
/// Nothing appears under the output's name until publish(), but for a recording in OME-Zarr, which
/// grows there and lacks its zarr.json until then. Any thread may call; calls take turns. Failed
/// writes throw StorageError.
class VolumeWriter {
 public:
  /// Throws InputError if the output cannot be written, exists without `overwrite` or `resume`, is
  /// being written by another process, or is to be resumed with another fingerprint or layout.
  VolumeWriter(const std::filesystem::path& path, const Dimensions& dimensions,
               const WriteOptions& options);
  ~VolumeWriter();

  /// Whether this volume is finished, in this run or in one that it resumes.
  [[nodiscard]] bool has(Slot slot) const;

  /// Writes a whole volume and finishes it. Returns how many samples uint16 clipped.
  Index write_volume(Slot slot, const PlaneSource& volume);
  Index write_volume(Slot slot, StackView volume);

  /// Writes part of a volume: a plane or a tile. The boxes of a volume must not overlap. Once they
  /// cover it, it is finished. Returns how many samples uint16 clipped.
  Index write_box(Slot slot, Point corner, StackView box);

  /// Gives the file its name. Volumes of a recording that were never finished hold `missing_value`
  /// and are listed in its provenance, so that `resume` can supply them. With no finished volume at
  /// all, nothing appears. Do not call it after an interrupt.
  void publish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes and publishes one volume. Returns how many samples uint16 clipped.
Index write_stack(const std::filesystem::path& path, const PlaneSource& volume,
                  const WriteOptions& options = {});
Index write_stack(const std::filesystem::path& path, StackView volume,
                  const WriteOptions& options = {});

/// What an output records, or nothing if another program wrote it. Throws InputError if it is
/// missing or damaged.
std::optional<Provenance> read_provenance(const std::filesystem::path& path);

/// Which volumes a writer with `options.resume` would find finished, frame by frame with channels
/// fastest. Changes nothing. Throws InputError where that writer would refuse to resume.
std::vector<bool> finished_volumes(const std::filesystem::path& path, const Dimensions& dimensions,
                                   const WriteOptions& options);

}  // namespace rldecon::io
