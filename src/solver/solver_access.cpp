#include <cmath>

#include "src/solver/solver.hpp"

namespace rldecon {

StoredVolume Solver::readable_result() {
  return {result(), setup_.inverse_gains.data(),
          setup_.model == Model::volume ? measurement_.filled().image : setup_.field.data()};
}

void Solver::read_planes(Index z, Index count, float* host) {
  setup_.port.read_planes(readable_result(), z, count, host);
}

void Solver::read_model(float* host) {
  form_model();
  device_.download(host, model_.on_frame(), float_bytes(frame_.size()));
}

void Solver::read_to_gpu(float* target) {
  setup_.port.export_planes(readable_result(), 0, volume_shape_.depth, target);
  device_.synchronize();
}

std::function<void()> Solver::read_async(float* host) {
  return setup_.port.read_async(readable_result(), host);
}

DeviceVolume Solver::result_in(const Box& box) {
  return {setup_.port.view_of(readable_result(), box), &fit_.data()->result_total};
}

Stack Solver::project(StackView volume) {
  discard_result();
  clear(estimate_.data());
  for (Index z = 0; z < volume_shape_.depth; ++z) {
    setup_.port.write_plane({.window = setup_.port.output(),
                             .lowest = -INFINITY,
                             .gains = setup_.gains.data(),
                             .volume = estimate_.data()},
                            z, volume.plane(z).data());
  }
  const kernels::Extent whole = extent_of(frame_);
  device_.map(kernels::Fill{model_.on_frame(), whole.columns, 0}, whole);
  image_ = Image::nothing;
  ensure_projected(std::array{this});
  model_.from_convolver({}, &fit_.data()->model_maximum);
  Stack frame(frame_);
  device_.download(frame.mutable_view().data, model_.on_frame(), float_bytes(frame_.size()));
  return frame;
}

Stack Solver::back_project(StackView frame) {
  discard_result();
  device_.upload(model_.on_frame(), frame.data, float_bytes(frame_.size()));
  model_.to_convolver();
  setup_.convolver.back_project(model_.for_convolver(), estimate_.data());
  Stack volume(volume_shape_);
  setup_.port.read_planes({estimate_.data(), setup_.gains.data()}, 0, volume_shape_.depth,
                          volume.mutable_view().data);
  return volume;
}

}  // namespace rldecon
