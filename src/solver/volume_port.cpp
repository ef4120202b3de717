#include "src/solver/volume_port.hpp"

#include <algorithm>

#include "src/base/box.hpp"
#include "src/base/team.hpp"

namespace rldecon {

kernels::VolumeWindow VolumePort::window_on(const Box& box) const {
  const auto narrow = [](Index number) { return static_cast<int>(number); };
  const auto [z, y, x] = corner_ + box.corner;
  return {layout_,
          z,
          narrow(y),
          narrow(x),
          narrow(box.shape.height),
          narrow(box.shape.width),
          narrow(stored_.height),
          narrow(stored_.width)};
}

kernels::ResultView VolumePort::view_of(const StoredVolume& volume, const Box& box) const {
  const auto [z, y, x] = corner_in_frame_ + box.corner;
  const float* filled = volume.filled;
  // One plane serves all of a light field's depths.
  const Index height = frame_.depth > 1 ? frame_.height : 0;
  if (filled != nullptr) filled += (z * height + y) * frame_.width + x;
  return {window_on(box), volume.voxels, volume.factors, filled, height, frame_.width};
}

VolumePort::VolumePort(ComputeDevice& device, const kernels::VolumeLayout& layout,
                       const Geometry& geometry, const Options& options)
    : device_(device),
      shape_(geometry.volume_shape()),
      layout_(layout),
      corner_(geometry.output.corner - geometry.point(&GridAxis::box_start)),
      stored_(geometry.box()),
      frame_(geometry.frame()),
      corner_in_frame_(geometry.output.corner),
      stages_whole_volume_(options.overlap_transfers && !device.runs_on_host()),
      threads_(options.threads),
      staging_(device, device.runs_on_host() ? 0 : staging_size(geometry, stages_whole_volume_)),
      pinned_planes_(device, shape_.plane_size()) {}

Index VolumePort::staging_size(const Geometry& geometry, bool whole_volume) {
  const Shape output = geometry.volume_shape();
  return std::max(geometry.box().plane_size(), whole_volume ? output.size() : output.plane_size());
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

void VolumePort::export_planes(const StoredVolume& volume, Index z, Index count, float* target) {
  const kernels::ResultView view = view_of(volume, {{z, 0, 0}, shape_});
  device_.await_downloads();
  device_.map(kernels::ExportVolume{view, target}, {count * view.window.height, view.window.width});
}

void VolumePort::read_planes(const StoredVolume& volume, Index z, Index count, float* host) {
  if (!staging_) return export_planes(volume, z, count, host);
  if (!device_.is_pinned(host)) return read_through_pinned(volume, z, count, host);
  const Index step = stages_whole_volume_ ? count : 1;
  for (Index done = 0; done < count; done += step) {
    export_planes(volume, z + done, step, staging_.data());
    device_.queue_download(host + done * shape_.plane_size(), staging_.data(),
                           float_bytes(step * shape_.plane_size()));
  }
  device_.synchronize();
}

/// The driver would stage pageable memory by itself, but on one thread, which also takes every page
/// fault of a fresh array. Here all threads copy one plane while the next comes down.
void VolumePort::read_through_pinned(const StoredVolume& volume, Index z, Index count,
                                     float* host) {
  const Index size = shape_.plane_size();
  const auto fetch = [&](Index plane) {
    std::shared_ptr<float> pinned = pinned_planes_.take();
    export_planes(volume, z + plane, 1, staging_.data());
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

std::function<void()> VolumePort::read_async(const StoredVolume& volume, float* host) {
  if (!stages_whole_volume_) {
    read_planes(volume, 0, shape_.depth, host);
    return [] {};
  }
  export_planes(volume, 0, shape_.depth, staging_.data());
  return device_.download_async(host, staging_.data(), float_bytes(shape_.size()));
}

}  // namespace rldecon
