#pragma once

#include "kernels/cpu/round_trip.hpp"

// The column sweep. In a light-field iteration one task finishes the projection of one plane and
// starts the back-projection of another: it reads and writes a strip, and reads two kernels'
// strips.
namespace rldecon::kernels::cpu {

/// sum += Z * forward_kernel if it goes down, and Z = ratio * conj(back_kernel) if it goes up.
template <int L, bool Down, bool Up>
struct ExchangeWork {
  static constexpr Meeting kMeeting = Meeting::apart;
  static constexpr bool down = Down;  // NOLINT(readability-identifier-naming)
  static constexpr bool up = Up;      // NOLINT(readability-identifier-naming)
  static constexpr int kElementsAhead = 8;

  explicit ExchangeWork(const ColumnTask& task)
      : forward_kernel(elements<L>(task.forward_kernel)),
        sum(elements<L>(task.sum)),
        back_kernel(elements<L>(task.back_kernel)),
        ratio(elements<L>(task.ratio)) {}

  RLDECON_KERNEL_INLINE void take(std::ptrdiff_t i, Element<L> z) const {
    const Element<L> kernel = load(forward_kernel + i);
    fetch_near<L>(forward_kernel + i, kElementsAhead);
    fetch_near<L>(sum + i, kElementsAhead);
    store(sum + i, {sum[i].re + z.re * kernel.re - z.im * kernel.im,
                    sum[i].im + z.re * kernel.im + z.im * kernel.re});
  }
  [[nodiscard]] RLDECON_KERNEL_INLINE Element<L> give(std::ptrdiff_t i) const {
    fetch_near<L>(back_kernel + i, kElementsAhead);
    fetch_near<L>(ratio + i, kElementsAhead);
    return times_conjugate(load(ratio + i), load(back_kernel + i));
  }

  const Element<L>* forward_kernel;
  Element<L>* sum;
  const Element<L>* back_kernel;
  const Element<L>* ratio;
};

/// Z *= kernel, or its conjugate.
template <int L>
struct ConvolveWork {
  static constexpr Meeting kMeeting = Meeting::in_passing;
  static constexpr bool down = true;  // NOLINT(readability-identifier-naming)
  static constexpr bool up = true;    // NOLINT(readability-identifier-naming)
  const Element<L>* kernel;
  float imaginary_sign;

  RLDECON_KERNEL_INLINE void operator()(std::ptrdiff_t i, Element<L>& z) const {
    z = times(z, Element<L>{kernel[i].re, imaginary_sign * kernel[i].im});
  }
};

/// Copies `count` elements, unless they are in place, and follows them with zeros up to `end`.
template <int L>
RLDECON_KERNEL_INLINE void copy_and_pad(const Element<L>* from, Element<L>* to, int count,
                                        int end) {
  for (int i = from == to ? count : 0; i < count; ++i) store(to + i, load(from + i));
  for (int i = count; i < end; ++i) store(to + i, zero_element<L>());
}

/// How much of the line the first pass touches: all of it, unless the task's rows allow less.
RLDECON_KERNEL_INLINE int rows_in_use(const ColumnTask& task) {
  const LineSteps& steps = task.steps;
  if (steps.length != task.grid_height || steps.pass_count == 0) return task.grid_height;
  const int radix = steps.passes[0].radix;
  const int narrow = steps.length / radix * kNarrowLegs;
  const bool fits = (task.source == nullptr || task.source_rows.height <= narrow) &&
                    (task.target == nullptr || task.target_rows.height <= narrow);
  return radix >= kLeastNarrowRadix && fits ? narrow : task.grid_height;
}

template <int L, class Work>
void sweep_column_with(const ColumnTask& task, const Work& work) {
  Element<L>* line = elements<L>(task.line);
  const std::ptrdiff_t height = task.grid_height;
  const int used_rows = rows_in_use(task);
  if (work.down) {
    const StoredRows rows = task.source_rows;
    for (std::ptrdiff_t z = 0; z * height < task.steps.length; ++z) {
      const bool stored = z < rows.depth;
      copy_and_pad<L>(elements<L>(task.source) + (stored ? z * rows.slice_stride : 0),
                      line + z * height, stored ? rows.height : 0, used_rows);
    }
  }

  RoundTrip<L, Work>(task.steps, line, work, task.upcoming, Lookahead<L>::kTileBytes)
      .run(/*narrow=*/used_rows < height);

  if (work.up) {
    const StoredRows rows = task.target_rows;
    for (std::ptrdiff_t z = 0; z < rows.depth; ++z) {
      copy_and_pad<L>(line + z * height, elements<L>(task.target) + z * rows.slice_stride,
                      rows.height, rows.slice_stride);
    }
  }
}

template <int L>
void sweep_column(const ColumnTask& task) {
  if (task.sum != nullptr && task.ratio != nullptr) {
    sweep_column_with<L>(task, ExchangeWork<L, true, true>(task));
  } else if (task.sum != nullptr) {
    sweep_column_with<L>(task, ExchangeWork<L, true, false>(task));
  } else if (task.ratio != nullptr) {
    sweep_column_with<L>(task, ExchangeWork<L, false, true>(task));
  } else if (task.forward_kernel != nullptr) {
    sweep_column_with<L>(task, ConvolveWork<L>{elements<L>(task.forward_kernel), 1});
  } else if (task.back_kernel != nullptr) {
    sweep_column_with<L>(task, ConvolveWork<L>{elements<L>(task.back_kernel), -1});
  } else {
    sweep_column_with<L>(
        task, NoWork<L>{task.source != nullptr, task.target != nullptr, elements<L>(task.line)});
  }
}

}  // namespace rldecon::kernels::cpu
