#pragma once

#include <functional>
#include <vector>

#include "src/device/device_array.hpp"
#include "src/device/host_pool.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {

/// Moves volumes between the host's row-major order and a convolver's layout.
class VolumePort {
 public:
  VolumePort(ComputeDevice& device, const kernels::VolumeLayout& layout, const Geometry& geometry,
             const Options& options);
  /// What it takes on a GPU. On the host it takes nothing.
  static std::size_t bytes(const Geometry& geometry, bool overlap_transfers);

  /// The output's part of the stored volume, and the whole of it.
  [[nodiscard]] kernels::VolumeWindow output() const { return output_; }
  [[nodiscard]] kernels::VolumeWindow whole() const { return whole_; }

  /// Runs `import` on plane z of its window, with `host` as its source.
  void write_plane(kernels::ImportVolume import, Index z, const float* host);

  /// Copies `count` planes of the output from z on, each times its slice's factor, and waits.
  void read_planes(const float* volume, const float* factors, Index z, Index count, float* host);
  /// The same for all planes. The result waits for them.
  std::function<void()> read_async(const float* volume, const float* factors, float* host);
  /// Queues what read_planes does, into memory of the device.
  void export_planes(const float* volume, const float* factors, Index z, Index count,
                     float* target);

 private:
  void read_through_pinned(const float* volume, const float* factors, Index z, Index count,
                           float* host);

  ComputeDevice& device_;
  Shape shape_;
  kernels::VolumeWindow whole_;
  kernels::VolumeWindow output_;
  bool stages_whole_volume_;
  int threads_;
  DeviceArray<float> staging_;
  HostPool<float> pinned_planes_;
};

}  // namespace rldecon
