#pragma once

#include <string>
#include <vector>

#include "kernels/pointwise/reductions.hpp"
#include "src/job/setup.hpp"

namespace rldecon::job {

/// A volume, or one plane for all depths, that numbers the regions to take traces of. It stays in
/// its file.
class Labels {
 public:
  /// Reads it through once. Throws InputError unless it has whole numbers and a label.
  Labels(const Setup& setup, Monitor& monitor);

  /// In rising order, without 0.
  [[nodiscard]] const std::vector<Index>& numbers() const { return numbers_; }
  [[nodiscard]] const std::vector<Index>& voxel_counts() const { return voxel_counts_; }
  [[nodiscard]] Index run_count() const { return run_count_; }
  /// Of which voxels have which number, whatever file holds them.
  [[nodiscard]] const std::string& hash() const { return hash_; }

  /// For each label, its voxels within `box`, counted from the box's corner.
  [[nodiscard]] std::vector<std::vector<kernels::VoxelRun>> runs_in(const Box& box) const;

 private:
  template <class Visit>
  void for_each_run(const Box& box, const Visit& visit) const;

  const SideImage& image_;
  io::Hyperstack stack_;
  Monitor& monitor_;
  /// Where the volume begins in the image: not 0 if that covers another box.
  Point corner_;
  std::vector<Index> numbers_;
  std::vector<Index> voxel_counts_;
  Index run_count_ = 0;
  std::string hash_;
};

}  // namespace rldecon::job
