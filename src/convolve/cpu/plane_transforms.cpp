#include "src/convolve/cpu/plane_transforms.hpp"

#include <algorithm>

namespace rldecon::cpu {

PlaneTransforms::PlaneTransforms(ComputeDevice& device, const StripLayout& layout)
    : layout_(layout),
      row_plan_(1, static_cast<int>(layout.workload.grid.width)),
      column_plan_(static_cast<int>(layout.workload.grid.depth),
                   static_cast<int>(layout.workload.grid.height)),
      position_of_column_(layout.workload.grid.width),
      slot_of_position_(layout.workload.grid.width, -1),
      slot_of_column_(layout.workload.box.width),
      work_lines_(device, layout.work_lines_size()) {
  int slots = 0;
  for (int position = 0; position < layout.workload.grid.width; ++position) {
    const int column = row_plan_.natural_index()[position];
    position_of_column_[column] = position;
    if (column < layout.workload.box.width) {
      slot_of_position_[position] = slot_of_column_[column] = slots++;
    }
  }
}

kernels::VolumeLayout PlaneTransforms::volume_layout() const {
  kernels::VolumeLayout volume = layout_.volume_layout();
  volume.column_order = slot_of_column_.data();
  return volume;
}

float PlaneTransforms::stored_scale() const {
  return static_cast<float>(0.5 / static_cast<double>(layout_.workload.grid.size()));
}

kernels::cpu::BandTiles PlaneTransforms::band_tiles(Strips strips, Index band, int thread) const {
  return {row_plan_.steps(), work_line(thread),
          strips.first + band * layout_.element * layout_.element,
          static_cast<std::size_t>(strips.stride)};
}

kernels::cpu::ImageTask PlaneTransforms::image_task(Strips strips, Index band, Index rows,
                                                    Index width, int thread) const {
  return {band_tiles(strips, band, thread), position_of_column_.data(),
          static_cast<int>(std::min<Index>(layout_.element, rows)), static_cast<int>(width)};
}

kernels::cpu::VolumeTask PlaneTransforms::volume_task(Strips strips, Index band,
                                                      kernels::cpu::VolumeTask::Work work,
                                                      kernels::UpdateRule rule, Index volume_band,
                                                      int thread) const {
  const Workload& job = layout_.workload;
  const Index offset = volume_band * job.box.width * layout_.element;
  rule.estimate += offset;
  if (rule.weight != nullptr) rule.weight += offset;
  if (rule.previous != nullptr) rule.previous += offset;
  return {band_tiles(strips, band, thread), work, rule,
          job.box.width < job.grid.width ? slot_of_position_.data() : nullptr,
          static_cast<int>(job.box.width)};
}

kernels::cpu::ColumnTask PlaneTransforms::column_task(float* line) const {
  return {.steps = column_plan_.steps(),
          .grid_height = static_cast<int>(layout_.workload.grid.height),
          .line = line,
          .upcoming = {.strips = {line}, .array_bytes = layout_.line * sizeof(float)}};
}

}  // namespace rldecon::cpu
