// The planes are summed in frequency space, so an iteration on K of them takes 2K + 2 transforms.
// They are fused into two sweeps over several planes at a time:
//
//   Columns  The forward transform of one plane; times its kernel, into the sum; the ratio times
//            the next plane's conjugate kernel; and the inverse transform of that plane.
//   Rows     The inverse transform, the update of the estimate, and the forward transform.
//
// The first transform decimates in frequency and the last in time, so nothing is reordered. Radices
// above 9 and non-temporal stores measured no faster. Memory bandwidth is the limit: an iteration
// moves five volumes, and with a support still reads all of the PSF's spectrum twice.
#include "src/convolve/cpu/full_grid.hpp"

#include <algorithm>
#include <type_traits>

namespace rldecon::cpu {
namespace {

using kernels::cpu::ColumnTask;
using Upcoming = kernels::cpu::UpcomingData::Strips;
using Work = kernels::cpu::VolumeTask::Work;

/// Enough tasks for each thread that the last ones do not leave most threads waiting.
constexpr Index kTasksPerThread = 4;

/// Each batch reads the ratio's spectrum and updates the sum once, so larger batches move less.
/// Beyond this there is little left to gain.
constexpr Index kScratchBytes = Index{140} << 20;

/// For a batch that does not exist.
constexpr Index kNoBatch = -1;

Upcoming upcoming_floats(const float* start, Index count) {
  return {start, static_cast<std::size_t>(count) * sizeof(float)};
}

}  // namespace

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

std::size_t SweepLayout::bytes() const {
  return float_bytes(kernels_size() + scratch_size() + (1 + groups) * spectrum_size() +
                     work_lines_size());
}

SweepConvolver::SweepConvolver(ComputeDevice& device, const Workload& workload,
                               const kernels::cpu::KernelSet& kernel_set)
    : FullGridConvolver(workload.image),
      layout_(workload, kernel_set.lanes, device.threads()),
      kernel_set_(kernel_set),
      team_(device.threads()),
      transforms_(device, layout_),
      kernels_(device, layout_.kernels_size()),
      scratch_(device, layout_.scratch_size()),
      ratio_(device, layout_.spectrum_size()),
      sums_(device, layout_.groups * layout_.spectrum_size()) {}

void SweepConvolver::project(const float* volume, float* image) {
  // Projecting only reads the estimate.
  sweep(Work::project, {.estimate = const_cast<float*>(volume)}, image);
}

void SweepConvolver::back_project(float* image, float* volume) {
  sweep(Work::back_project, {.estimate = volume}, image);
}

void SweepConvolver::update(float* image, const kernels::UpdateRule& rule, bool reproject) {
  sweep(reproject ? Work::update_and_project : Work::update, rule, image);
}

void SweepConvolver::sweep(Work work, const kernels::UpdateRule& rule, float* image) {
  const bool back_projects = work != Work::project;
  const bool projects = work == Work::project || work == Work::update_and_project;
  const Workload& job = layout_.workload;

  if (layout_.single_kernel) {
    if (back_projects) {
      sweep_image_rows<const float>(image, job.image, scratch());
      convolve_columns(/*forward=*/false);
    }
    sweep_volume_rows(work, rule, 0);
    if (projects) {
      convolve_columns(/*forward=*/true);
      sweep_image_rows(image, job.image, scratch());
    }
    return;
  }

  if (back_projects) {
    sweep_image_rows<const float>(image, job.image, ratio());
    transform_columns(ratio(), job.image, ratio());
  }
  Index unfinished = kNoBatch;
  for (Index first = 0; first < job.kernels; first += layout_.batch) {
    exchange_batch(unfinished, back_projects ? first : kNoBatch);
    sweep_volume_rows(work, rule, first);
    if (projects) unfinished = first;
  }
  if (projects) {
    exchange_batch(unfinished, kNoBatch);
    invert_sum();
    sweep_image_rows(image, job.image, sum(0));
  }
}

// The kernels' spectra.

void SweepConvolver::set_kernel(Index kernel, std::span<const float> image, float scale) {
  const Shape& grid = layout_.workload.grid;
  const Strips rows = layout_.single_kernel ? scratch() : ratio();
  sweep_image_rows(image.data(), grid, rows);
  transform_columns(rows, grid, kernel_strips(kernel), scale * transforms_.stored_scale() / 2);
}

/// Calls visit(index in NumPy's layout, stored real part, stored imaginary part).
template <class Visit>
void SweepConvolver::for_each_bin(Index kernel, const Visit& visit) const {
  const Index bins = layout_.workload.grid.width / 2 + 1;
  const int lanes = layout_.lanes;
  team_.for_each(layout_.strips, [&](Index strip, int /*thread*/) {
    float* element = kernel_strips(kernel)[strip];
    const Index used_lanes = std::min<Index>(lanes, bins - strip * lanes);
    for (const int row : transforms_.row_order()) {
      for (Index lane = 0; lane < used_lanes; ++lane) {
        visit(row * bins + strip * lanes + lane, element[lane], element[lanes + lane]);
      }
      element += layout_.element;
    }
  });
}

void SweepConvolver::set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> bins,
                                         float scale) {
  for_each_bin(kernel,
               [bins, factor = scale * transforms_.stored_scale()](Index i, float& re, float& im) {
                 re = bins[i].real() * factor;
                 im = bins[i].imag() * factor;
               });
}

void SweepConvolver::read_kernel_spectrum(Index kernel, std::span<std::complex<float>> bins) const {
  for_each_bin(kernel, [bins, factor = transforms_.stored_scale()](Index i, float re, float im) {
    bins[i] = {re / factor, im / factor};
  });
}

// Row sweeps.

/// Transforms the rows of a const image into `strips`, or those of `strips` into a writable one.
template <class Pixel>
void SweepConvolver::sweep_image_rows(Pixel* image, Shape box, Strips strips) {
  const Index bands_per_slice = divide_rounding_up(box.height, layout_.element);
  team_.for_each(box.depth * bands_per_slice, [&](Index band, int thread) {
    const Index top = band % bands_per_slice * layout_.element;
    const auto task = transforms_.image_task(strips, band, box.height - top, box.width, thread);
    Pixel* rows = image + (band / bands_per_slice * box.height + top) * box.width;
    if constexpr (std::is_const_v<Pixel>) {
      kernel_set_.read_image_band(task, rows);
    } else {
      kernel_set_.write_image_band(task, rows);
    }
  });
}

void SweepConvolver::sweep_volume_rows(Work work, const kernels::UpdateRule& rule,
                                       Index first_kernel) {
  const Workload& job = layout_.workload;
  const kernels::VolumeLayout volume = layout_.volume_layout();
  const Index bands_per_kernel = job.box.depth * volume.bands_per_slice;
  const Index kernel_count = std::min(layout_.batch, job.kernels - first_kernel);
  team_.for_each(kernel_count * bands_per_kernel, [&](Index band, int thread) {
    kernel_set_.sweep_volume_band(transforms_.volume_task(
        scratch(), band, work, rule, first_kernel * bands_per_kernel + band, thread));
  });
}

// Column sweeps.

Upcoming SweepConvolver::next_strip(Strips strips, Index strip, Index floats) const {
  return upcoming_floats(strips[(strip + 1) % layout_.strips], floats);
}

/// A kernel's strip is followed by the next kernel's. Fetching a little ahead of where this task
/// reads keeps less waiting in the cache than fetching for the next task would.
void SweepConvolver::fetch_kernels_ahead(ColumnTask& task) const {
  constexpr Index kMostFloatsAhead = 8192;
  const float** next = task.upcoming.arrays;
  for (const float* strip : {task.forward_kernel, task.back_kernel}) {
    if (strip != nullptr) *next++ = strip + std::min(layout_.line / 4, kMostFloatsAhead);
  }
}

void SweepConvolver::transform_columns(Strips source, Shape box, Strips spectrum, float factor) {
  team_.for_each(layout_.strips, [&, factor](Index strip, int /*thread*/) {
    ColumnTask task = transforms_.column_task(spectrum[strip]);
    task.source = source[strip];
    task.source_rows = layout_.stored_rows(box);
    task.upcoming.strips = next_strip(source, strip, layout_.stored_size(box));
    kernel_set_.sweep_column(task);
    if (factor == 1) return;
    for (float& value : std::span(spectrum[strip], layout_.line)) value *= factor;
  });
}

/// With a single kernel: turns the volume's rows in the scratch into the image's, or the reverse.
void SweepConvolver::convolve_columns(bool forward) {
  const Workload& job = layout_.workload;
  const Shape from = forward ? job.box : job.image;
  team_.for_each(layout_.strips, [&](Index strip, int thread) {
    ColumnTask task = transforms_.column_task(job.grid.depth == 1 ? scratch()[strip]
                                                                  : transforms_.work_line(thread));
    task.source = task.target = scratch()[strip];
    task.source_rows = layout_.stored_rows(from);
    task.target_rows = layout_.stored_rows(forward ? job.image : job.box);
    (forward ? task.forward_kernel : task.back_kernel) = kernel_strips(0)[strip];
    task.upcoming.strips = next_strip(scratch(), strip, layout_.stored_size(from));
    fetch_kernels_ahead(task);
    kernel_set_.sweep_column(task);
  });
}

/// Adds the projections of the batch in the scratch, whose first kernel is `finished`, to the sums,
/// and in the same visit puts there the back-projections of the batch from `started`.
void SweepConvolver::exchange_batch(Index finished, Index started) {
  if (finished == kNoBatch && started == kNoBatch) return;
  const Workload& job = layout_.workload;
  const auto holds = [&](Index first, Index slot) {
    return first != kNoBatch && first + slot < job.kernels;
  };
  const bool in_place = job.grid.depth == 1 && layout_.slot >= layout_.line;
  team_.for_each(layout_.strips * layout_.groups, [&](Index index, int thread) {
    const Index strip = index / layout_.groups;
    const Index group = index % layout_.groups;
    const Index first_slot = group * layout_.batch / layout_.groups;
    const Index end_slot = (group + 1) * layout_.batch / layout_.groups;
    for (Index slot = first_slot; slot < end_slot; ++slot) {
      if (!holds(finished, slot) && !holds(started, slot)) break;
      float* rows = scratch()[strip] + slot * layout_.slot;
      ColumnTask task = transforms_.column_task(in_place ? rows : transforms_.work_line(thread));
      task.source_rows = task.target_rows = layout_.stored_rows(job.box);
      task.upcoming.strips = slot + 1 < layout_.batch
                                 ? upcoming_floats(rows + layout_.slot, layout_.slot)
                                 : next_strip(scratch(), strip, layout_.slot);
      if (holds(finished, slot)) {
        task.source = rows;
        task.forward_kernel = kernel_strips(finished + slot)[strip];
        task.sum = sum(group)[strip];
        if (finished == 0 && slot == first_slot) std::fill_n(task.sum, layout_.line, 0.0F);
      }
      if (holds(started, slot)) {
        task.target = rows;
        task.back_kernel = kernel_strips(started + slot)[strip];
        task.ratio = ratio()[strip];
      }
      fetch_kernels_ahead(task);
      kernel_set_.sweep_column(task);
    }
  });
}

/// Adds up the groups' sums in a fixed order, and takes the first back to the image's rows.
void SweepConvolver::invert_sum() {
  team_.for_each(layout_.strips, [&](Index strip, int /*thread*/) {
    float* total = sum(0)[strip];
    for (Index group = 1; group < layout_.groups; ++group) {
      const float* part = sum(group)[strip];
      std::transform(part, part + layout_.line, total, total, std::plus<>{});
    }
    ColumnTask task = transforms_.column_task(total);
    task.target = total;
    task.target_rows = layout_.stored_rows(layout_.workload.image);
    task.upcoming.strips = next_strip(sum(0), strip, layout_.line);
    kernel_set_.sweep_column(task);
  });
}

}  // namespace rldecon::cpu
