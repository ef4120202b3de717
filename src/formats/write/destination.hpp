#pragma once

#include "src/formats/write/container.hpp"

namespace rldecon::io {

/// Where a VolumeWriter puts its volumes: one file, or a Zarr store. The arguments have been
/// checked, and calls do not overlap.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  /// For each volume, whether the work that is being resumed has it.
  [[nodiscard]] virtual const std::vector<bool>& finished_earlier() const = 0;
  /// Stores `box` times `scale`, and returns how many samples were clipped.
  virtual Index write_box(Slot slot, Point corner, StackView box, double scale) = 0;
  [[nodiscard]] virtual bool is_covered(Slot slot) const = 0;
  /// Forgets the boxes of a volume that is not going to be completed by them.
  virtual void abandon(Slot slot) = 0;
  /// Completes a volume that boxes cover.
  virtual void finish(Slot slot) = 0;
  virtual void publish() = 0;

  /// Replaces whatever part of the volume has been stored, and leaves it covered.
  Index write_planes(Slot slot, const PlaneSource& volume, double scale) {
    abandon(slot);
    Index clipped = 0;
    Stack plane(Shape{1, volume.shape.height, volume.shape.width});
    for (Index z = 0; z < volume.shape.depth; ++z) {
      volume.read(z, plane.mutable_view().samples());
      clipped += write_box(slot, {z, 0, 0}, plane, scale);
    }
    return clipped;
  }
};

/// `layout` and `options` must outlive the result. Throws as VolumeWriter's constructor does.
std::unique_ptr<Destination> open_file_destination(const std::filesystem::path& path,
                                                   const OutputLayout& layout,
                                                   const WriteOptions& options,
                                                   Provenance provenance);

}  // namespace rldecon::io
