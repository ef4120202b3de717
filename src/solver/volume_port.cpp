#include "src/solver/volume_port.hpp"

#include <algorithm>

#include "src/base/box.hpp"
#include "src/base/team.hpp"

namespace rldecon {

kernels::VolumeWindow VolumePort::window_on(const Box& box) const {
  const auto narrow = [](Index number) { return static_cast<int>(number); };
  const auto [z, y, x] = corner_ + box.corner;
  return {layout_, z, narrow(y), narrow(x), narrow(box.shape.height), narrow(box.shape.width)};
}

VolumePort::VolumePort(ComputeDevice& device, const kernels::VolumeLayout& layout,
                       const Geometry& geometry, const Options& options)
    : device_(device),
      shape_(geometry.volume_shape()),
      layout_(layout),
      corner_(geometry.output.corner - geometry.point(&GridAxis::box_start)),
      stages_whole_volume_(options.overlap_transfers && !device.runs_on_host()),
      threads_(options.threads),
      staging_(device, device.runs_on_host() ? 0 : staging_size(geometry, stages_whole_volume_)),
      pinned_planes_(device, shape_.plane_size()) {}

Index VolumePort::staging_size(const Geometry& geometry, bool whole_volume) {
  return std::max(geometry.box().plane_size(), whole_volume ? geometry.volume_shape().size() : 0);
}

void VolumePort::write_plane(kernels::ImportVolume import, Index z, const float* host) {
  kernels::VolumeWindow& window = import.window;
  window.first_slice += z;
  import.source = host;
  if (staging_) {
    device_.await_downloads();
    device_.upload(staging_.data(), host, float_bytes(Index{window.height} * window.width));
    import.source = staging_.data();
  }
  device_.map(import, {window.height, window.width});
}

void VolumePort::export_planes(const float* volume, const float* factors, Index z, Index count,
                               float* target) {
  const kernels::VolumeWindow window = window_on({{z, 0, 0}, shape_});
  device_.await_downloads();
  device_.map(kernels::ExportVolume{window, volume, factors, target},
              {count * window.height, window.width});
}

void VolumePort::read_planes(const float* volume, const float* factors, Index z, Index count,
                             float* host) {
  if (!staging_) return export_planes(volume, factors, z, count, host);
  if (!device_.is_pinned(host)) return read_through_pinned(volume, factors, z, count, host);
  const Index step = stages_whole_volume_ ? count : 1;
  for (Index done = 0; done < count; done += step) {
    export_planes(volume, factors, z + done, step, staging_.data());
    device_.queue_download(host + done * shape_.plane_size(), staging_.data(),
                           float_bytes(step * shape_.plane_size()));
  }
  device_.synchronize();
}

/// The driver would stage pageable memory by itself, but on one thread, which also takes every page
/// fault of a fresh array. Here all threads copy one plane while the next comes down.
void VolumePort::read_through_pinned(const float* volume, const float* factors, Index z,
                                     Index count, float* host) {
  const Index size = shape_.plane_size();
  const auto fetch = [&](Index plane) {
    std::shared_ptr<float> pinned = pinned_planes_.take();
    export_planes(volume, factors, z + plane, 1, staging_.data());
    device_.queue_download(pinned.get(), staging_.data(), float_bytes(size));
    return pinned;
  };
  std::shared_ptr<float> next = fetch(0);
  for (Index plane = 0; plane < count; ++plane) {
    device_.synchronize();
    const std::shared_ptr<float> arrived = std::move(next);
    next = plane + 1 < count ? fetch(plane + 1) : nullptr;
    Team(threads_).for_each_range(size, 1, [&](Index first, Index end) {
      std::copy(arrived.get() + first, arrived.get() + end, host + plane * size + first);
    });
  }
}

std::function<void()> VolumePort::read_async(const float* volume, const float* factors,
                                             float* host) {
  if (!stages_whole_volume_) {
    read_planes(volume, factors, 0, shape_.depth, host);
    return [] {};
  }
  export_planes(volume, factors, 0, shape_.depth, staging_.data());
  return device_.download_async(host, staging_.data(), float_bytes(shape_.size()));
}

}  // namespace rldecon
