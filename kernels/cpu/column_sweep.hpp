#pragma once

#include "kernels/cpu/round_trip.hpp"

// The column sweep. In a light-field iteration one task finishes the projection of one plane and
// starts the back-projection of another: it reads and writes a strip, and reads two kernels'
// strips.
namespace rldecon::kernels::cpu {

/// The work that a ColumnTask describes.
template <int L>
struct SpectrumWork {
  bool down;
  bool up;
  const Element<L>* forward_kernel;
  Element<L>* sum;
  bool starts_sum;
  const Element<L>* back_kernel;
  const Element<L>* ratio;

  RLDECON_KERNEL_INLINE void operator()(std::ptrdiff_t i, Element<L>& z) const {
    if (forward_kernel != nullptr) {
      z = times(z, load(forward_kernel + i));
      if (sum != nullptr) store(sum + i, starts_sum ? z : load(sum + i) + z);
    }
    if (back_kernel != nullptr) {
      z = times_conjugate(ratio != nullptr ? load(ratio + i) : z, load(back_kernel + i));
    }
  }
};

/// The same for the task that most of an iteration consists of, with no decisions left.
template <int L>
struct SteadySpectrumWork {
  static constexpr bool down = true;  // NOLINT(readability-identifier-naming)
  static constexpr bool up = true;    // NOLINT(readability-identifier-naming)
  SpectrumWork<L> work;

  RLDECON_KERNEL_INLINE void operator()(std::ptrdiff_t i, Element<L>& z) const {
    const Element<L> kernel = load(work.forward_kernel + i);
    store(work.sum + i, {work.sum[i].re + z.re * kernel.re - z.im * kernel.im,
                         work.sum[i].im + z.re * kernel.im + z.im * kernel.re});
    z = times_conjugate(load(work.ratio + i), load(work.back_kernel + i));
  }
};

/// Copies `count` elements, unless they are in place, and follows them with zeros up to `end`.
template <int L>
RLDECON_KERNEL_INLINE void copy_and_pad(const Element<L>* from, Element<L>* to, int count,
                                        int end) {
  for (int i = from == to ? count : 0; i < count; ++i) store(to + i, load(from + i));
  for (int i = count; i < end; ++i) store(to + i, zero_element<L>());
}

template <int L>
void sweep_column(const ColumnTask& task) {
  Element<L>* line = elements<L>(task.line);
  const std::ptrdiff_t height = task.grid_height;
  if (task.source != nullptr) {
    const StoredRows rows = task.source_rows;
    for (std::ptrdiff_t z = 0; z * height < task.steps.length; ++z) {
      const bool stored = z < rows.depth;
      copy_and_pad<L>(elements<L>(task.source) + (stored ? z * rows.slice_stride : 0),
                      line + z * height, stored ? rows.height : 0, task.grid_height);
    }
  }

  const SpectrumWork<L> work{
      task.source != nullptr, task.target != nullptr, elements<L>(task.forward_kernel),
      elements<L>(task.sum),  task.starts_sum,        elements<L>(task.back_kernel),
      elements<L>(task.ratio)};
  constexpr std::size_t kContiguous = Lookahead<L>::kTileBytes;
  if (work.sum != nullptr && work.ratio != nullptr && !work.starts_sum) {
    RoundTrip<L, SteadySpectrumWork<L>>(task.steps, line, {work}, task.upcoming, kContiguous).run();
  } else {
    RoundTrip<L, SpectrumWork<L>>(task.steps, line, work, task.upcoming, kContiguous).run();
  }

  if (task.target != nullptr) {
    const StoredRows rows = task.target_rows;
    for (std::ptrdiff_t z = 0; z < rows.depth; ++z) {
      copy_and_pad<L>(line + z * height, elements<L>(task.target) + z * rows.slice_stride,
                      rows.height, rows.slice_stride);
    }
  }
}

}  // namespace rldecon::kernels::cpu
