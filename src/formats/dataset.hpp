#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/stack.hpp"
#include "src/formats/metadata.hpp"
#include "src/formats/sample_type.hpp"

namespace rldecon::io {

struct Axis {
  /// tifffile's letters: T time, C channel, S colour sample, Z depth, R stage position, Y, X, and
  /// I (a run of pages) or Q where the file does not say.
  char name = 'Q';
  Index size = 1;
  bool operator==(const Axis&) const = default;
};

/// What a reader may take to read ahead.
struct ReadLimits {
  std::size_t bytes = SIZE_MAX;
  /// 0 is every core.
  int threads = 0;

  /// Eight threads decode a camera's frames faster than it makes them.
  [[nodiscard]] int useful_threads() const;
  /// For one of several readers that are open at once.
  [[nodiscard]] ReadLimits shared_by(int readers) const { return {bytes / readers, threads}; }
};

/// What a file's header says.
struct DatasetInfo {
  /// The input as the user named it.
  std::string name;
  /// "tiff", "imagej", "ome-tiff", "hdf5", "npy", "mat", "folder" and so on.
  std::string format;
  /// Slowest first, without axes of size 1. There is always one Y and, right after it, one X.
  std::vector<Axis> axes;
  SampleType type;
  /// The camera's bit depth where the file states one, else 0.
  int significant_bits = 0;
  VoxelSize voxel_size;
  /// The seconds from one frame to the next.
  std::optional<double> frame_interval;
  /// Choices that were made in reading and that the user should be told of: a line each, starting
  /// with the name.
  std::vector<std::string> notes;
  /// Present if rldecon wrote the file.
  std::optional<Provenance> provenance;
  /// Every file that it is read from. An OME-TIFF or Micro-Manager set is one dataset whichever of
  /// its files is named.
  std::vector<std::filesystem::path> files;
  /// Set for an array that reads itself from files which it does not name.
  bool has_unknown_file = false;
  /// Set by `:filled` after the name: what the file lacks is to be taken for its fill value.
  bool is_filled = false;
  /// tifffile stores an array of 3 or 4 planes as colours unless told otherwise.
  bool colours_may_be_planes = false;
  /// The file's own letters for `axes`, where they put Y and X elsewhere than it stores its planes.
  std::string stated_axes;
  /// One for each channel, one for all, or none.
  std::vector<Channel> channels;
  Position position;
  /// For each stage position or scene of a file that has several, what names it after a colon.
  std::vector<std::string> images;

  /// What is stated of channel `number`, which may be nothing.
  [[nodiscard]] Channel channel(Index number) const;
  /// "TZYX".
  [[nodiscard]] std::string axis_names() const;
  /// "[3, 41, 2048, 2048] (TZYX)".
  [[nodiscard]] std::string describe_axes() const;
  /// The size of the axis `axis_name`, or 1 if there is none.
  [[nodiscard]] Index size_of(char axis_name) const;
  [[nodiscard]] bool has_axis(char axis_name) const { return size_of(axis_name) > 1; }
  /// The product of all axes but Y and X.
  [[nodiscard]] Index plane_count() const;
};

/// A rectangle within a plane.
struct Window {
  Index top = 0;
  Index left = 0;
  Index height = 0;
  Index width = 0;
};

class PlaneReader;

/// An open input, read a plane at a time. Any thread may read; calls take turns.
class Dataset {
 public:
  /// Drops axes of size 1, and throws InputError if the rest exceed the limits.
  Dataset(DatasetInfo info, std::unique_ptr<PlaneReader> reader);
  ~Dataset();

  [[nodiscard]] const DatasetInfo& info() const { return info_; }

  /// Gives the stored numbers, unscaled. Planes are counted in row-major order over all axes but
  /// Y and X. Throws InputError if the file is damaged there.
  void read(Index plane, Window window, const Samples& samples) const;
  /// See PlaneReader::is_stored. A volume that rldecon failed to compute is not stored either.
  [[nodiscard]] bool is_stored(Index plane, Window window) const;
  /// Whether every sample of a plane is 0.
  [[nodiscard]] bool is_blank(Index plane) const;
  /// The same of the last plane, which is read only once.
  [[nodiscard]] bool ends_blank() const;
  [[nodiscard]] Window whole_plane() const {
    return {0, 0, info_.size_of('Y'), info_.size_of('X')};
  }
  /// See PlaneReader::limit_buffers.
  std::size_t limit_buffers(ReadLimits limits) const;

 private:
  DatasetInfo info_;
  std::unique_ptr<PlaneReader> reader_;
  mutable std::mutex turn_;
  mutable std::once_flag end_is_read_;
  mutable bool ends_blank_ = false;
};

/// Opens a TIFF, PNG, HDF5, .npy or .mat file, `file.h5:/dataset`, `file.mat:variable`, a Zarr
/// store or a folder of planes, and checks its header against its length. Throws InputError.
std::shared_ptr<Dataset> open_dataset(const std::string& input);

/// Reads exactly `files`, in their order, as open_dataset reads a folder. Messages call the stack
/// `name`. Throws InputError.
std::shared_ptr<Dataset> open_planes(const std::string& name,
                                     const std::vector<std::filesystem::path>& files);

/// An input split into its file and what follows the colon.
struct InputPath {
  std::filesystem::path file;
  std::string member;
};

/// A name that exists as it stands is never split.
InputPath split_input(const std::string& input);

/// An input's name as a record has it. Outputs get published, and folders name people.
std::string without_folders(const std::string& input);

}  // namespace rldecon::io
