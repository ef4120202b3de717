#pragma once

#include "src/formats/write/container.hpp"

namespace rldecon::io {

/// What a VolumeWriter was asked for. It outlives the destination.
struct WriteRequest {
  std::filesystem::path path;
  WriteOptions options;
  OutputLayout layout;
  Provenance provenance;
  std::optional<Resumable> resumable;
};

/// Where a VolumeWriter puts its volumes: one file, or a Zarr store. The arguments have been
/// checked, and calls do not overlap.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  /// Stores `box` times `scale`, and returns how many samples were clipped.
  virtual Index write_box(Slot slot, Point corner, StackView box, double scale) = 0;
  virtual void commit_frame(Index frame, FrameHash hash) = 0;
  virtual void drop_frame(Index frame) = 0;
  virtual void publish() = 0;

  Index write_planes(Slot slot, const PlaneSource& volume, double scale) {
    Index clipped = 0;
    Stack plane(Shape{1, volume.shape.height, volume.shape.width});
    for (Index z = 0; z < volume.shape.depth; ++z) {
      volume.read(z, plane.mutable_view().samples());
      clipped += write_box(slot, {z, 0, 0}, plane, scale);
    }
    return clipped;
  }
};

/// Throws as VolumeWriter's constructor does.
std::unique_ptr<Destination> open_file_destination(const WriteRequest& request);

}  // namespace rldecon::io
