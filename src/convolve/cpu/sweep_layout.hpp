#pragma once

#include <cstddef>

#include "kernels/cpu/tasks.hpp"
#include "src/convolve/convolver.hpp"

namespace rldecon::cpu {

/// How a grid lies in bands and strips, in the terms of kernels/cpu/tasks.hpp. Sizes and strides
/// count floats.
struct StripLayout {
  StripLayout(Workload job, int lane_count, int thread_count);

  /// The rows that a strip stores for `box`.
  [[nodiscard]] kernels::cpu::StoredRows stored_rows(Shape box) const;
  [[nodiscard]] Index stored_size(Shape box) const;
  /// The volume's layout, but for its column order.
  [[nodiscard]] kernels::VolumeLayout volume_layout() const;
  [[nodiscard]] Index work_lines_size() const { return threads * work_line; }

  Workload workload;
  int lanes;
  int threads;
  /// The floats of an element, which is also the rows of a band.
  int element;
  Index strips;
  /// A whole column of the grid.
  Index line;
  Index work_line;
};

/// The sizes of SweepConvolver's arrays, and how its work is split.
struct SweepLayout : StripLayout {
  SweepLayout(const Workload& job, int lane_count, int thread_count);

  [[nodiscard]] Index kernels_size() const { return strips * workload.kernels * line; }
  [[nodiscard]] Index scratch_size() const { return strips * scratch_stride; }
  /// One image's spectrum. A single kernel needs none.
  [[nodiscard]] Index spectrum_size() const { return single_kernel ? 0 : strips * spectrum_stride; }
  /// All that the convolver allocates.
  [[nodiscard]] std::size_t bytes() const;

  /// With nothing to sum, a column is multiplied by the kernel where it lies.
  bool single_kernel;
  Index spectrum_stride;
  /// One plane's share of a scratch strip.
  Index slot;
  /// How many planes are in the scratch at once.
  Index batch;
  Index scratch_stride;
  /// How many threads may work on one strip, each with a sum of its own.
  Index groups;
};

}  // namespace rldecon::cpu
