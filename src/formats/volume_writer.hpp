#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rldecon/names.hpp"
#include "rldecon/stack.hpp"
#include "src/formats/file.hpp"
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
  /// The text of a JSON object, recorded in the file beside the version.
  std::string parameters = "{}";
  std::string fingerprint;
  /// Those that are known before any frame is committed.
  std::vector<FrameHash> frame_hashes;
  bool overwrite = false;
  /// A recording keeps its T axis even if it has one frame.
  bool recording = false;
  /// One for each channel, or none.
  std::vector<Channel> channels;
  Position position;
  /// Where the first voxel lies in the input. It places the output along axes without a voxel size.
  Point corner;
};

/// How a recording grows so that its committed frames outlive a kill, an error or a power cut: a
/// file as `NAME.partial` beside a journal, and a store under its own name, or as `NAME.partial`
/// while an older one has that.
struct Resumable {
  /// Keeps other runs off these frames, and must outlive the writer.
  const File* claim = nullptr;
  /// Whether to go on with `NAME.partial`, and whether the frames under `NAME` count.
  bool keeps_partial = false;
  bool keeps_published = false;
  /// Of the frames from `begin` on, whether those two have each.
  std::vector<bool> finished;
  /// A store's other frames may have other writers, which must open and publish it in turn.
  Index begin = 0;
  /// A file's frames wait for the disk together, about this often. Each outlives a kill at once.
  std::chrono::seconds sync_interval{1};
};

/// What runs have left under one name.
struct StoredRecording {
  /// With a hash for each frame, if it has any.
  Provenance record;
  /// Its shape, type and compression, as describe_layout gives them.
  std::string layout;
  /// Frame by frame with channels fastest, whether it has the volume.
  std::vector<bool> volumes;
  /// Whether it is to replace, and not to complete, what has the recording's name.
  bool supersedes = false;
};

inline std::filesystem::path partial_path(const std::filesystem::path& target) {
  return target.string() + ".partial";
}

/// About how many bytes an output takes before compression.
std::uint64_t output_bytes(const Dimensions& dimensions, const WriteOptions& options);

/// The most host memory that a VolumeWriter takes when it is given boxes or views. Writing a
/// PlaneSource takes a plane of floats more. `path` matters only if it names a Zarr store.
std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options,
                         const std::filesystem::path& path = {});

/// Writes a T, C, Z, Y, X array piece by piece, in any order, holding a few MB a thread.
/// Nothing appears under the output's name until publish(), but for a resumable store, which lacks
/// its zarr.json until then. Any thread may call; calls take turns. Failed writes throw
/// StorageError.
class VolumeWriter {
 public:
  /// Throws InputError if the output cannot be written, or exists without `overwrite`.
  VolumeWriter(const std::filesystem::path& path, const Dimensions& dimensions,
               const WriteOptions& options, const std::optional<Resumable>& resumable = {});
  ~VolumeWriter();

  /// Each returns how many samples uint16 clipped. The boxes of a volume, which are planes or
  /// tiles, must not overlap.
  Index write_volume(Slot slot, const PlaneSource& volume);
  Index write_box(Slot slot, Point corner, StackView box);

  /// Records what a frame, whose volumes are all covered, was made from. In a resumable output a
  /// frame counts only from here on.
  void commit_frame(Index frame, FrameHash hash);
  /// Forgets what has come of a frame that was not committed.
  void drop_frame(Index frame);

  /// Gives the file its name. Frames that are not whole are NaN, or 0 in uint16, and are listed in
  /// its record. With no frame at all, nothing appears. Do not call it after an interrupt.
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

}  // namespace rldecon::io
