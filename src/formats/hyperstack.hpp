#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rldecon/stack.hpp"
#include "src/formats/dataset.hpp"

namespace rldecon::io {

/// What the caller needs an input to be. It settles the meaning of one unlabelled axis.
enum class Reading {
  /// A recording of 2D frames: one axis besides the channels, whatever its label, counts frames.
  frames,
  /// One or more 3D stacks: an unlabelled axis is depth, and T counts frames.
  volumes,
  /// One 2D or 3D stack, such as a PSF: one axis besides the channels, whatever its label, is
  /// depth.
  stack,
};

/// The user's answers to what a file leaves open.
struct Selection {
  /// Counted from 0.
  std::optional<Index> channel;
  /// Without `channel`, keep every channel. Otherwise several channels are an error.
  bool all_channels = false;
  /// Letters of TCZYX that replace the file's own, one an axis. A repeated letter merges axes.
  std::string axes;
  /// The flags that errors advise; empty if the command has no such flag for this input.
  std::string channel_flag = "--channel";
  std::string axes_flag = "--axes";
};

/// A dataset seen as T, C, Z, Y, X. Copies share the open file, and any thread may read.
class Hyperstack {
 public:
  /// Throws InputError if the axes or channels are ambiguous, listing what was found.
  Hyperstack(std::shared_ptr<const Dataset> dataset, Reading reading,
             const Selection& selection = {});

  [[nodiscard]] const DatasetInfo& info() const { return info_; }
  /// After the selection: one channel if one was picked.
  [[nodiscard]] const Dimensions& dimensions() const { return dimensions_; }
  /// One for each of those channels.
  [[nodiscard]] const std::vector<Channel>& channels() const { return channels_; }
  /// See PlaneReader::limit_buffers.
  std::size_t limit_buffers(ReadLimits limits) const { return dataset_->limit_buffers(limits); }

  /// Throws InputError if the file lacks one of `count` planes from `first` on. Such planes read as
  /// a fill value, which is right for labels, masks and PSFs, but is no measurement.
  void require_stored(Slot slot, Index first, Index count) const;

  void read_plane(Slot slot, Index z, std::span<float> plane) const;
  /// Part of a plane, with every digit of 32-bit integers.
  void read_exactly(Slot slot, Index z, Window window, std::span<double> samples) const;
  /// Fills `box` with the voxels from `corner` on. It must lie within the volume.
  void read_box(Slot slot, Point corner, MutableStackView box) const;
  /// Keeps the file open for as long as the result lives.
  [[nodiscard]] PlaneSource planes(Slot slot = {}) const;

 private:
  /// Whether plane `z` holds only the zeros that stood there before the recording stopped.
  [[nodiscard]] bool stopped_before(Slot slot, Index z) const;
  [[nodiscard]] Index plane_index(Slot slot, Index z) const;

  std::shared_ptr<const Dataset> dataset_;
  /// The dataset's, with notes on how it was interpreted.
  DatasetInfo info_;
  /// The dataset's axes but Y and X, each renamed T, C or Z.
  std::vector<Axis> roles_;
  Index first_channel_ = 0;
  Dimensions dimensions_;
  std::vector<Channel> channels_;
};

/// Opens `input` (see open_dataset) and interprets it.
Hyperstack open_hyperstack(const std::string& input, Reading reading,
                           const Selection& selection = {});

}  // namespace rldecon::io
