#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "rldecon/options.hpp"
#include "src/convolve/convolver.hpp"

namespace rldecon::gpu_checks {

/// Uniform between `low` and `high`.
Stack random_stack(Shape shape, std::uint64_t seed, double low = 0, double high = 1);

/// An engine whose kernels are a few points each, so that the right answers are direct sums.
/// Volumes on the host are row-major: [kernels * box.depth, box.height, box.width].
class EngineRig {
 public:
  /// Every third kernel is given to the engine as a spectrum.
  EngineRig(const Workload& workload, CudaEngine kind, int gpu = 0);

  [[nodiscard]] ComputeDevice& device() const { return *engine_.device; }
  [[nodiscard]] FullGridConvolver& convolver() const { return engine_.full_grid(); }
  [[nodiscard]] Shape volume_shape() const;

  /// Device copies that last as long as the rig.
  float* put(StackView image);
  float* put_volume(StackView volume);
  [[nodiscard]] Stack get(const float* image, Shape shape) const;
  [[nodiscard]] Stack get_volume(const float* volume) const;

  [[nodiscard]] Stack expected_projection(StackView volume) const;
  [[nodiscard]] Stack expected_back_projection(StackView image) const;

 private:
  struct Tap {
    Point at;
    float value;
  };

  void set_kernel(Index kernel);
  void set_kernel_spectrum(Index kernel);
  /// Calls visit(voxel, pixel, weight) for every voxel and image pixel that a tap joins.
  template <class Visit>
  void for_each_link(Visit visit) const;
  /// Calls visit(index on the host, index on the device) for every voxel.
  template <class Visit>
  void for_each_voxel(Visit visit) const;

  Workload job_;
  std::vector<std::vector<Tap>> taps_;
  Engine engine_;
  std::vector<DeviceMemory> memory_;
};

/// The worst relative error of back_project, update with and without every part of its rule, and
/// project.
double convolution_error(const Workload& workload, CudaEngine kind);

}  // namespace rldecon::gpu_checks
