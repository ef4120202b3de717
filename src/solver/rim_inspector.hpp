#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rldecon/options.hpp"

namespace rldecon {

/// Warns if a volume's light piles up on the rim of its support, as light from beyond it does.
class RimInspector {
 public:
  /// `output` is the part of the frame that volumes cover.
  RimInspector(const Options& options, Shape frame, const Box& output);

  /// Only a plan's first volume with light is looked at, since the host must wait for it.
  [[nodiscard]] bool is_watching() const { return !rim_.empty(); }
  void judge(const PlaneSource& volume);

 private:
  std::function<void(const std::string&)> warn_;
  /// For each voxel of the output, or of one plane if the support is the same on all.
  std::vector<bool> rim_;
  Index inside_ = 0;
};

}  // namespace rldecon
