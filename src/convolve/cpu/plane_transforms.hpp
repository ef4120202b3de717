#pragma once

#include <vector>

#include "kernels/cpu/tasks.hpp"
#include "src/convolve/cpu/line_plan.hpp"
#include "src/convolve/cpu/sweep_layout.hpp"

namespace rldecon::cpu {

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
