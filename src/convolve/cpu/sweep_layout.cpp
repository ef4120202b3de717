#include "src/convolve/cpu/sweep_layout.hpp"

#include <algorithm>
#include <bit>

#include "src/base/team.hpp"

namespace rldecon::cpu {
namespace {

/// Enough tasks for each thread that the last ones do not leave most threads waiting.
constexpr Index kTasksPerThread = 4;

/// Each batch reads the ratio's spectrum and updates the sum once, so larger batches move less.
/// Beyond this there is little left to gain.
constexpr Index kScratchBytes = Index{140} << 20;

}  // namespace

StripLayout::StripLayout(Workload job, int lane_count, int thread_count)
    : workload(std::move(job)),
      lanes(lane_count),
      threads(thread_count),
      element(2 * lanes),
      strips(workload.grid.width / 2 / lanes + 1),
      line(workload.grid.depth * workload.grid.height * element),
      work_line(std::max(line, workload.grid.width * element)) {}

SweepLayout::SweepLayout(const Workload& job, int lane_count, int thread_count)
    : StripLayout(job, lane_count, thread_count), single_kernel(job.kernels == 1) {
  // A band's tiles are a stride apart. At an odd number of tiles, they spread over the cache's
  // sets.
  const Index tile = Index{element} * element;
  const auto odd_tiles = [&](Index size) { return (size / tile | 1) * tile; };
  spectrum_stride = odd_tiles(stored_size(job.grid));
  slot = stored_size(single_kernel ? job.grid : job.box);

  const Index tasks_wanted = kTasksPerThread * threads;
  const Index slot_bytes = strips * slot * Index{sizeof(float)};
  const Index most = std::clamp(
      std::max(kScratchBytes / slot_bytes, divide_rounding_up(tasks_wanted, slot / tile)), Index{1},
      job.kernels);
  batch = divide_rounding_up(job.kernels, divide_rounding_up(job.kernels, most));
  scratch_stride = odd_tiles(batch * slot);
  groups = std::min(batch, divide_rounding_up(tasks_wanted, strips));
}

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

std::size_t SweepLayout::bytes() const {
  return sizeof(float) *
         static_cast<std::size_t>(kernels_size() + scratch_size() + (1 + groups) * spectrum_size() +
                                  work_lines_size());
}

}  // namespace rldecon::cpu
