#pragma once

#include <vector>

#include "kernels/cpu/tasks.hpp"
#include "src/convolve/convolver.hpp"

namespace rldecon::cpu {

/// The passes and twiddles for one line, chosen by rule. The line is a row-major array of
/// `slow` x `fast` elements that is transformed along both; `slow` is 1 for a single axis.
class LinePlan {
 public:
  LinePlan(int slow, int fast);
  LinePlan(const LinePlan&) = delete;
  LinePlan& operator=(const LinePlan&) = delete;

  [[nodiscard]] const kernels::cpu::LineSteps& steps() const { return steps_; }
  /// For each position of the scrambled line, the row-major index that it holds.
  [[nodiscard]] const std::vector<int>& natural_index() const { return natural_index_; }

 private:
  void add_passes(const std::vector<int>& radices, int length, int run);

  std::vector<std::vector<kernels::Complex<float>>> twiddles_;
  std::vector<kernels::cpu::Pass> passes_;
  kernels::cpu::LineSteps steps_;
  std::vector<int> natural_index_;
};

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

/// Strips in memory, `stride` floats apart.
struct Strips {
  float* first;
  Index stride;
  [[nodiscard]] float* operator[](Index strip) const { return first + strip * stride; }
};

/// The row and column transforms of one grid, as tasks for the vector kernels. Each thread has a
/// line of its own to work in.
class PlaneTransforms {
 public:
  /// `layout` outlives it.
  PlaneTransforms(ComputeDevice& device, const StripLayout& layout);

  [[nodiscard]] kernels::VolumeLayout volume_layout() const;
  /// For each position of a scrambled column, the row that it holds.
  [[nodiscard]] const std::vector<int>& row_order() const { return column_plan_.natural_index(); }
  [[nodiscard]] float* work_line(int thread) const {
    return work_lines_.data() + thread * layout_.work_line;
  }
  /// Kernels are stored times this, which undoes the doubling in a forward transform and the growth
  /// in an inverse one.
  [[nodiscard]] float stored_scale() const;

  /// For a band of `strips`, and an image of `rows` x `width`.
  [[nodiscard]] kernels::cpu::ImageTask image_task(Strips strips, Index band, Index rows,
                                                   Index width, int thread) const;
  /// For a band of `strips`, and band `volume_band` of the rule's volumes.
  [[nodiscard]] kernels::cpu::VolumeTask volume_task(Strips strips, Index band,
                                                     kernels::cpu::VolumeTask::Work work,
                                                     kernels::UpdateRule rule, Index volume_band,
                                                     int thread) const;
  /// A task that does nothing yet.
  [[nodiscard]] kernels::cpu::ColumnTask column_task(float* line) const;

 private:
  [[nodiscard]] kernels::cpu::BandTiles band_tiles(Strips strips, Index band, int thread) const;

  const StripLayout& layout_;
  LinePlan row_plan_;
  LinePlan column_plan_;
  std::vector<int> position_of_column_;
  std::vector<int> slot_of_position_;
  std::vector<int> slot_of_column_;
  DeviceArray<float> work_lines_;
};

}  // namespace rldecon::cpu
