#pragma once

#include <functional>

#include "src/device/device_array.hpp"
#include "src/device/host_pool.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {

/// A volume in a convolver's layout, and how it is read.
struct StoredVolume {
  const float* voxels;
  /// One for each slice.
  const float* factors;
  /// Null, or an image of the frame's shape. Where that is 0, the volume reads as 0.
  const float* filled = nullptr;
};

/// Moves volumes between the host's row-major order and a convolver's layout.
class VolumePort {
 public:
  VolumePort(ComputeDevice& device, const kernels::VolumeLayout& layout, const Geometry& geometry,
             const Options& options);
  /// The floats that it takes on a GPU. On the host it takes nothing.
  static Index staging_size(const Geometry& geometry, bool whole_volume);

  /// A box of the stored volume, counted from the output's corner.
  [[nodiscard]] kernels::VolumeWindow window_on(const Box& box) const;
  [[nodiscard]] kernels::VolumeWindow output() const { return window_on({{}, shape_}); }
  /// The box must lie within the frame.
  [[nodiscard]] kernels::ResultView view_of(const StoredVolume& volume, const Box& box) const;

  /// Runs `import` on plane z of its window, with `host` as its source.
  void write_plane(kernels::ImportVolume import, Index z, const float* host);

  /// Copies `count` planes of the output from z on, and waits.
  void read_planes(const StoredVolume& volume, Index z, Index count, float* host);
  /// The same for all planes. The result waits for them.
  std::function<void()> read_async(const StoredVolume& volume, float* host);
  /// Queues what read_planes does, into memory of the device.
  void export_planes(const StoredVolume& volume, Index z, Index count, float* target);

 private:
  void read_through_pinned(const StoredVolume& volume, Index z, Index count, float* host);

  ComputeDevice& device_;
  Shape shape_;
  kernels::VolumeLayout layout_;
  /// Where the output begins in the stored volume.
  Point corner_;
  Shape stored_;
  Shape frame_;
  Point corner_in_frame_;
  bool stages_whole_volume_;
  int threads_;
  DeviceArray<float> staging_;
  HostPool<float> pinned_planes_;
};

}  // namespace rldecon
