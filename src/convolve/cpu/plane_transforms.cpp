#include "src/convolve/cpu/plane_transforms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"

namespace rldecon::cpu {
namespace {

/// The fewest radices whose product is `length`, largest first; of those, the most even.
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are passes
std::optional<std::vector<int>> fewest_radices(int length, int largest) {
  if (length == 1) return std::vector<int>{};
  std::optional<std::vector<int>> best;
  for (const int radix : kernels::cpu::kPassRadices) {
    if (radix > largest || length % radix != 0) continue;
    auto rest = fewest_radices(length / radix, radix);
    if (!rest || (best && rest->size() + 1 >= best->size())) continue;
    rest->insert(rest->begin(), radix);
    best = std::move(rest);
  }
  return best;
}

std::vector<int> pass_radices(int length) {
  auto radices = fewest_radices(length, length);
  if (!radices) throw Error("no transform has the length " + std::to_string(length));
  return *radices;
}

/// The best of those that leave the fewest passes.
int best_turn_radix(int length) {
  return std::ranges::min(kernels::cpu::kTurnRadices, {}, [length](int radix) {
    return length % radix == 0 ? pass_radices(length / radix).size() : SIZE_MAX;
  });
}

/// The index that `position` holds after decimating in frequency by `radices`.
int unscrambled(int position, int length, const std::vector<int>& radices) {
  int index = 0;
  int weight = 1;
  for (const int radix : radices) {
    length /= radix;
    index += position / length * weight;
    position %= length;
    weight *= radix;
  }
  return index;
}

}  // namespace

StripLayout::StripLayout(Workload job, int lane_count, int thread_count)
    : workload(std::move(job)),
      lanes(lane_count),
      threads(thread_count),
      element(2 * lanes),
      strips(workload.grid.width / 2 / lanes + 1),
      line(workload.grid.depth * workload.grid.height * element),
      work_line(std::max(line, workload.grid.width * element)) {}

kernels::cpu::StoredRows StripLayout::stored_rows(Shape box) const {
  return {static_cast<int>(box.depth), static_cast<int>(box.height),
          static_cast<int>(divide_rounding_up(box.height, element) * element)};
}

Index StripLayout::stored_size(Shape box) const {
  return box.depth * stored_rows(box).slice_stride * element;
}

kernels::VolumeLayout StripLayout::volume_layout() const {
  const Shape& box = workload.box;
  return {.slices = workload.kernels * box.depth,
          .bands_per_slice = stored_rows(box).slice_stride / element,
          .band_shift = std::countr_zero(static_cast<unsigned>(element)),
          .band_size = static_cast<int>(box.width) * element};
}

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

LinePlan::LinePlan(int slow, int fast) {
  const int turn_radix = best_turn_radix(fast);
  const std::vector<int> slow_radices = pass_radices(slow);
  std::vector<int> fast_radices = pass_radices(fast / turn_radix);
  // The last pass is fastest at radix 8.
  if (const auto eight = std::ranges::find(fast_radices, 8); eight != fast_radices.end()) {
    std::rotate(eight, eight + 1, fast_radices.end());
  }
  add_passes(slow_radices, slow, fast);
  add_passes(fast_radices, fast, 1);
  steps_ = {passes_.data(), static_cast<int>(passes_.size()), turn_radix, slow * fast};

  fast_radices.push_back(turn_radix);
  natural_index_.reserve(static_cast<std::size_t>(steps_.length));
  for (int position = 0; position < steps_.length; ++position) {
    natural_index_.push_back(unscrambled(position / fast, slow, slow_radices) * fast +
                             unscrambled(position % fast, fast, fast_radices));
  }
}

void LinePlan::add_passes(const std::vector<int>& radices, int length, int run) {
  for (const int radix : radices) {
    auto& twiddles = twiddles_.emplace_back();
    for (int j = 0; j < length / radix; ++j) {
      for (int leg = 1; leg < radix; ++leg) {
        const double angle = -2 * std::numbers::pi * j * leg / length;
        twiddles.push_back(
            {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
    passes_.push_back({radix, length * run, run, twiddles.data()});
    length /= radix;
  }
}

}  // namespace rldecon::cpu
