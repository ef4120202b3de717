#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "src/device/device_array.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {

/// Warns of frames that do not suit a plan's options, once for each reason. It measures them on the
/// device, and does nothing if nobody listens.
class FrameInspector {
 public:
  FrameInspector(ComputeDevice& device, const Geometry& geometry, const Options& options);

  /// Picks the pixels to look for an offset in: those that are 0 in `lit`, on the device, though
  /// not in `unmasked`, which may be empty. Waits.
  void choose_unlit(const float* lit, const std::vector<bool>& unmasked);

  /// Each queues its measures into `signs`: of the frame as it came, and of the pixels in the fit.
  void measure_raw(const float* frame, kernels::ImageOrLevel background,
                   kernels::FrameSigns* signs);
  void measure_seen(const float* frame, kernels::FrameSigns* signs);
  /// Each warns if `signs` show its fault. `light` is the frame's above its background.
  void judge_range(const kernels::FrameSigns& signs);
  void judge_offset(const kernels::FrameSigns& signs, double light);

 private:
  ComputeDevice& device_;
  Shape shape_;
  /// Whether there are voxels beyond the frame.
  bool padded_;
  std::function<void(const std::string&)> warn_;
  bool watches_range_;
  bool watches_offset_;
  DeviceArray<Index> unlit_pixels_;
  Index lit_pixels_ = 0;
};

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
