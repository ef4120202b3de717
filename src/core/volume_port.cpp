#include "src/core/volume_port.hpp"

#include <algorithm>

namespace rldecon {
namespace {

Index staging_size(const Geometry& geometry, bool whole_volume) {
  return std::max(geometry.box().plane_size(), whole_volume ? geometry.volume_shape().size() : 0);
}

kernels::VolumeWindow window_on(const kernels::VolumeLayout& layout, Point corner, Shape shape) {
  return {layout,
          corner.z,
          static_cast<int>(corner.y),
          static_cast<int>(corner.x),
          static_cast<int>(shape.height),
          static_cast<int>(shape.width)};
}

Point output_in_box(const Geometry& geometry) {
  const Point box = geometry.point(&GridAxis::box_start);
  const Point output = geometry.output.corner;
  return {output.z - box.z, output.y - box.y, output.x - box.x};
}

}  // namespace

VolumePort::VolumePort(Engine& engine, const Geometry& geometry, bool overlap_transfers)
    : engine_(engine),
      shape_(geometry.volume_shape()),
      whole_(window_on(engine.layout(), {}, geometry.box())),
      output_(window_on(engine.layout(), output_in_box(geometry), shape_)),
      stages_whole_volume_(overlap_transfers && !engine.runs_on_host()),
      staging_(engine, engine.runs_on_host() ? 0 : staging_size(geometry, overlap_transfers)) {}

std::size_t VolumePort::bytes(const Geometry& geometry, bool overlap_transfers) {
  return float_bytes(staging_size(geometry, overlap_transfers));
}

void VolumePort::write_plane(kernels::ImportVolume import, Index z, const float* host) {
  kernels::VolumeWindow& window = import.window;
  window.first_slice += z;
  import.source = host;
  if (staging_) {
    engine_.await_downloads();
    engine_.upload(staging_.data(), host, float_bytes(Index{window.height} * window.width));
    import.source = staging_.data();
  }
  engine_.map(import, {window.height, window.width});
}

void VolumePort::export_planes(const float* volume, const float* factors, Index z, Index count,
                               float* target) {
  kernels::VolumeWindow window = output_;
  window.first_slice += z;
  engine_.await_downloads();
  engine_.map(kernels::ExportVolume{window, volume, factors, target},
              {count * window.height, window.width});
}

void VolumePort::read_planes(const float* volume, const float* factors, Index z, Index count,
                             float* host) {
  if (!staging_) return export_planes(volume, factors, z, count, host);
  const Index step = stages_whole_volume_ ? count : 1;
  for (Index done = 0; done < count; done += step) {
    export_planes(volume, factors, z + done, step, staging_.data());
    engine_.download(host + done * shape_.plane_size(), staging_.data(),
                     float_bytes(step * shape_.plane_size()));
  }
}

std::function<void()> VolumePort::read_async(const float* volume, const float* factors,
                                             float* host) {
  if (!stages_whole_volume_) {
    read_planes(volume, factors, 0, shape_.depth, host);
    return [] {};
  }
  export_planes(volume, factors, 0, shape_.depth, staging_.data());
  return engine_.download_async(host, staging_.data(), float_bytes(shape_.size()));
}

}  // namespace rldecon
