#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "src/device/device_array.hpp"
#include "src/device/host_pool.hpp"

// Each reduces volumes of one shape on their device, and downloads only its result. `queue` does
// not wait: what it returns is filled once a later fence has passed. None may outlive its device.
namespace rldecon {

/// A result where it lies. A default one is 0 everywhere.
struct DeviceVolume {
  kernels::ResultView view{};
  /// The sum that tells whether it is finite, on the device.
  const double* total = nullptr;

  static DeviceVolume zeros(Shape shape);
};

class MaximumProjection {
 public:
  MaximumProjection(ComputeDevice& device, Shape shape);

  /// The maximum over `count` slices from `first` on. For one slice, that is the slice itself.
  std::shared_ptr<const float> queue(const DeviceVolume& volume, Index first, Index count);

 private:
  ComputeDevice& device_;
  Shape image_shape_;
  DeviceArray<float> image_;
  HostPool<float> host_;
};

/// Each voxel's statistics over the finite volumes that have been added.
class RunningMoments {
 public:
  RunningMoments(ComputeDevice& device, Shape shape);

  void add(const DeviceVolume& volume);
  /// Waits.
  void read_plane(Index z, std::span<kernels::Moments> plane);
  /// Goes on from the moments of `frames` frames, which `read` gives plane by plane.
  void load(Index frames, const std::function<void(Index, std::span<kernels::Moments>)>& read);
  void clear();

 private:
  ComputeDevice& device_;
  Shape shape_;
  DeviceArray<kernels::FrameCount> count_;
  DeviceArray<kernels::Moments> moments_;
};

class LabelSums {
 public:
  /// One thread adds up a run, and then at most this many sums at a time.
  static constexpr int kLongestRun = 128;

  /// `runs` has the voxels of each label.
  LabelSums(ComputeDevice& device, const std::vector<std::vector<kernels::VoxelRun>>& runs);
  /// About what it takes on its device.
  static std::size_t bytes(Index labels, Index runs);

  /// A sum for each label.
  std::shared_ptr<const double> queue(const DeviceVolume& volume);

 private:
  /// Adds up segments of the sums before it.
  struct Level {
    Index segments;
    DeviceArray<Index> starts;
    DeviceArray<double> sums;
  };

  ComputeDevice& device_;
  Index run_count_ = 0;
  DeviceArray<kernels::VoxelRun> runs_;
  DeviceArray<double> run_sums_;
  /// The last has a segment for each label.
  std::vector<Level> levels_;
  HostPool<double> host_;
};

}  // namespace rldecon
