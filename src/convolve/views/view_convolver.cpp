// For 9 views of 41 planes at 560 x 560, the kernels take 465 MB and are read twice an iteration.
// At 42 GB/s that is half of a lone frame's time. In a batch of 8, the products take two fifths,
// and the planes' transforms as much. Without prefetching, the products take half as long again.
#include "src/convolve/views/view_convolver.hpp"

#include <algorithm>
#include <array>

namespace rldecon::cpu {

using kernels::cpu::ProductTask;

ViewLayout::ViewLayout(const Workload& job, int lane_count, int thread_count)
    : StripLayout(job, lane_count, thread_count),
      views(std::ssize(job.views)),
      slots(std::max(job.kernels, views)),
      // A product reads the same element of every slot. At an odd number of elements apart, they
      // spread over the cache's sets.
      slot(stored_size(job.grid) + element),
      buffer(
          std::max(job.grid.width, std::min(job.kernels, views) * ProductTask::kMostFramesAtOnce) *
          element) {}

std::size_t ViewLayout::bytes() const {
  return float_bytes(kernels_size() + workload.batch * frame_size() + work_lines_size() +
                     threads * buffer);
}

ViewConvolver::ViewConvolver(ComputeDevice& device, const Workload& workload,
                             const kernels::cpu::KernelSet& kernel_set)
    : device_(device),
      layout_(workload, kernel_set.lanes, device.threads()),
      kernel_set_(kernel_set),
      team_(device.threads()),
      transforms_(device, layout_),
      placement_(workload),
      kernels_(device, layout_.kernels_size()),
      buffers_(device, layout_.threads * layout_.buffer) {
  reserve(workload.batch);
}

kernels::Extent ViewConvolver::reach() const {
  return {std::ssize(placement_.reach()), static_cast<int>(layout_.workload.image.width),
          placement_.reach().data()};
}

void ViewConvolver::reserve(int frames) {
  while (std::ssize(spectra_) < frames) spectra_.emplace_back(device_, layout_.frame_size());
  lines_.resize(spectra_.size() * layout_.slots);
}

void ViewConvolver::set_kernel(Index kernel, std::span<const float> host, float scale) {
  const Shape& grid = layout_.workload.grid;
  const Index element = layout_.element;
  team_.for_each(layout_.views, [&](Index view, int thread) {
    for (Index top = 0; top < grid.height; top += element) {
      kernel_set_.read_image_band(transforms_.image_task(spectrum(0, view), top / element,
                                                         grid.height - top, grid.width, thread),
                                  &host[view * grid.size() + top * grid.width]);
    }
    transform_columns(spectrum(0, view), grid.height, nullptr);
  });
  const float factor = scale * transforms_.stored_scale() / 2;
  team_.for_each(layout_.strips, [&](Index strip, int /*thread*/) {
    for (Index row = 0; row < grid.height; ++row) {
      float* target = kernels_.data() + (strip * grid.height + row) * layout_.matrix_size() +
                      kernel * layout_.views * element;
      for (Index view = 0; view < layout_.views; ++view) {
        const float* source = spectrum(0, view)[strip] + row * element;
        target = std::transform(source, source + element, target,
                                [factor](float value) { return value * factor; });
      }
    }
  });
}

void ViewConvolver::project_batch(std::span<const Operands> frames) {
  sweep(Work::project, frames);
}

void ViewConvolver::back_project(float* image, float* volume) {
  sweep(Work::back_project, std::array{Operands{image, {.estimate = volume}}});
}

void ViewConvolver::update_batch(std::span<const Operands> frames, bool reproject) {
  sweep(reproject ? Work::update_and_project : Work::update, frames);
}

void ViewConvolver::sweep(Work work, std::span<const Operands> frames) {
  if (work != Work::project) {
    gather_views(frames);
    multiply(std::ssize(frames), /*adjoint=*/true);
  }
  sweep_planes(work, frames);
  if (work == Work::project || work == Work::update_and_project) {
    multiply(std::ssize(frames), /*adjoint=*/false);
    place_views(frames);
  }
}

void ViewConvolver::gather_views(std::span<const Operands> frames) {
  const Index width = layout_.workload.grid.width;
  const Index element = layout_.element;
  team_.for_each(std::ssize(frames) * layout_.views, [&](Index task, int thread) {
    const Index frame = task / layout_.views;
    const Index view = task % layout_.views;
    const Index height = layout_.workload.views[view].shape.height;
    float* rows = buffer(thread);
    for (Index top = 0; top < height; top += element) {
      float* filled = rows;
      for (const auto& part : placement_.segments(view, top, element)) {
        float* target = rows + (part.row - top) * width + part.column;
        std::fill(filled, target, 0.0F);
        filled = std::copy_n(frames[frame].image + part.pixel, part.length, target);
      }
      std::fill(filled, rows + element * width, 0.0F);
      kernel_set_.read_image_band(
          transforms_.image_task(spectrum(frame, view), top / element, element, width, thread),
          rows);
    }
    transform_columns(spectrum(frame, view), height, nullptr);
  });
}

void ViewConvolver::multiply(Index frames, bool adjoint) {
  for (Index slot = 0; slot < layout_.slots; ++slot) {
    for (Index frame = 0; frame < frames; ++frame) {
      lines_[slot * frames + frame] = spectrum(frame, slot).first;
    }
  }
  // Each part begins with nothing fetched, so there are only enough to keep the threads even.
  constexpr Index kTasksPerThread = 16;
  // About what a last-level cache keeps while the kernels stream through it.
  constexpr std::size_t kCacheBytes = std::size_t{16} << 20;
  const Index slot = layout_.slot / layout_.element;
  const Index height = layout_.workload.grid.height;
  const Index parts =
      std::min(height, divide_rounding_up(kTasksPerThread * layout_.threads, layout_.strips));
  team_.for_each(layout_.strips * parts, [&](Index task, int thread) {
    const Index strip = task / parts;
    const Index first = height * (task % parts) / parts;
    const Index end = height * (task % parts + 1) / parts;
    kernel_set_.multiply_views(
        {.planes = static_cast<int>(layout_.workload.kernels),
         .views = static_cast<int>(layout_.views),
         .adjoint = adjoint,
         .first = strip * layout_.slots * slot + first,
         .count = static_cast<int>(end - first),
         .kernels = kernels_.data() + (strip * height + first) * layout_.matrix_size(),
         .lines = lines_.data(),
         .frames = static_cast<int>(frames),
         .slot = slot,
         .bypasses_cache = float_bytes(frames * layout_.frame_size()) > kCacheBytes,
         .work = buffer(thread)});
  });
}

void ViewConvolver::sweep_planes(Work work, std::span<const Operands> frames) {
  const Index count = std::ssize(frames);
  const Index height = layout_.workload.box.height;
  const Index bands = divide_rounding_up(height, layout_.element);
  const Index tasks = layout_.workload.kernels * count;
  // A plane's frames follow each other, so that the weights that they share stay in the cache.
  team_.for_each(tasks, [&](Index task, int thread) {
    const Index plane = task / count;
    const Strips own = spectrum(task % count, plane);
    if (work != Work::project) invert_columns(own, height);
    for (Index band = 0; band < bands; ++band) {
      kernel_set_.sweep_volume_band(transforms_.volume_task(
          own, band, work, frames[task % count].rule, plane * bands + band, thread));
    }
    if (work == Work::back_project || work == Work::update) return;
    const Index next = (task + 1) % tasks;
    transform_columns(own, height, spectrum(next % count, next / count).first);
  });
}

void ViewConvolver::place_views(std::span<const Operands> frames) {
  const Index width = layout_.workload.grid.width;
  const Index element = layout_.element;
  for (const std::vector<Index>& views : placement_.rounds()) {
    team_.for_each(std::ssize(frames) * std::ssize(views), [&](Index task, int thread) {
      const Index frame = task / std::ssize(views);
      const Index view = views[task % views.size()];
      const Index height = layout_.workload.views[view].shape.height;
      invert_columns(spectrum(frame, view), height);
      float* rows = buffer(thread);
      for (Index top = 0; top < height; top += element) {
        kernel_set_.write_image_band(
            transforms_.image_task(spectrum(frame, view), top / element, element, width, thread),
            rows);
        for (const auto& part : placement_.segments(view, top, element)) {
          const float* source = rows + (part.row - top) * width + part.column;
          float* target = frames[frame].image + part.pixel;
          if (part.is_first) {
            std::copy_n(source, part.length, target);
          } else {
            std::transform(source, source + part.length, target, target, std::plus<>{});
          }
        }
      }
    });
  }
}

void ViewConvolver::transform_columns(Strips spectrum, Index rows, const float* upcoming) const {
  for (Index strip = 0; strip < layout_.strips; ++strip) {
    kernels::cpu::ColumnTask task = transforms_.column_task(spectrum[strip]);
    task.source = task.line;
    task.source_rows = layout_.stored_rows({1, rows, 1});
    task.upcoming.arrays[0] = strip + 1 < layout_.strips ? spectrum[strip + 1] : upcoming;
    kernel_set_.sweep_column(task);
  }
}

void ViewConvolver::invert_columns(Strips spectrum, Index rows) const {
  for (Index strip = 0; strip < layout_.strips; ++strip) {
    kernels::cpu::ColumnTask task = transforms_.column_task(spectrum[strip]);
    task.target = task.line;
    task.target_rows = layout_.stored_rows({1, rows, 1});
    if (strip + 1 < layout_.strips) task.upcoming.arrays[0] = spectrum[strip + 1];
    kernel_set_.sweep_column(task);
  }
}

}  // namespace rldecon::cpu
