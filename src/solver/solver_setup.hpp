#pragma once

#include <vector>

#include "rldecon/options.hpp"
#include "src/convolve/convolver.hpp"
#include "src/solver/calibration.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/model_image.hpp"
#include "src/solver/volume_port.hpp"

namespace rldecon {

/// All that a convolver must know of a job, with the memory of the solvers of `batch` frames.
Workload workload_of(const Geometry& geometry, const Options& options, bool on_host, int batch);

/// What the solvers of a plan's frames share.
struct SolverSetup {
  /// The convolver already has its kernels, whose gains are given.
  SolverSetup(const Engine& engine, Geometry its_geometry, const Options& options,
              const std::vector<double>& kernel_gains);

  [[nodiscard]] kernels::Extent stored_extent() const { return {layout.bands(), layout.band_size}; }
  /// The pixels of the frame that an iteration visits. The others are in no fit.
  [[nodiscard]] kernels::Extent pixels() const;
  /// Queues target = 1 / A'M for the pixels `seen`, limited where the mask or the zeros of `filled`
  /// nearly hide a voxel, and the light that active voxels of 1 put on them. Overwrites `image`.
  void weigh_voxels(kernels::ImageOrLevel seen, kernels::ImageOrLevel filled, ModelImage& image,
                    float* target, double* light) const;

  ComputeDevice& device;
  Convolver& convolver;
  Geometry geometry;
  kernels::VolumeLayout layout;
  Model model;
  Convention convention;
  Method method;
  double mean_gain;
  float tv_weight;
  bool tracks_divergence;
  bool overlaps_uploads;
  /// Whether there is a mask, of which hot pixels and ignored zeros are part.
  bool limits_weights;

  Calibration calibration;
  VolumePort port;
  DeviceArray<float> gains;
  DeviceArray<float> inverse_gains;
  /// 1 for each pixel in Options::field, or empty.
  DeviceArray<float> field;
  /// Empty without a support.
  DeviceArray<float> support;
  /// Empty where A'M is 1, and where each frame has weights of its own.
  DeviceArray<float> weight;
  DeviceArray<double> uniform_light;
  /// The most that the mask would have raised one of the last weights, as a factor.
  DeviceArray<double> largest_boost;

 private:
  void confine_to_support(const Options& options);
  void invert_sensitivity(float* sensitivity) const;

  /// Scratch for weigh_voxels, if it limits weights and will be called again.
  DeviceArray<float> unmasked_sensitivity_;
};

}  // namespace rldecon
