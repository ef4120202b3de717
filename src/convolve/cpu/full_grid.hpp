#pragma once

#include <complex>
#include <span>

#include "kernels/cpu/tasks.hpp"
#include "src/base/team.hpp"
#include "src/convolve/cpu/plane_transforms.hpp"

namespace rldecon::cpu {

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

/// Convolves on the full grid, in sweeps over a batch of planes at a time. Its CUDA twins are in
/// src/convolve/cuda.
class SweepConvolver final : public FullGridConvolver {
 public:
  SweepConvolver(ComputeDevice& device, const Workload& workload,
                 const kernels::cpu::KernelSet& kernel_set);

  [[nodiscard]] std::string name() const override { return kernel_set_.name; }
  [[nodiscard]] kernels::VolumeLayout layout() const override {
    return transforms_.volume_layout();
  }

  void set_kernel(Index kernel, std::span<const float> image, float scale) override;
  void set_kernel_spectrum(Index kernel, std::span<const std::complex<float>> bins,
                           float scale) override;
  /// The inverse of set_kernel_spectrum with a scale of 1.
  void read_kernel_spectrum(Index kernel, std::span<std::complex<float>> bins) const;

  void project(const float* volume, float* image) override;
  void back_project(float* image, float* volume) override;
  void update(float* image, const kernels::UpdateRule& rule, bool reproject) override;

 private:
  /// Back-projects `image` unless the work is only to project, does the work on the volume, and
  /// projects into `image` if the work says so.
  void sweep(kernels::cpu::VolumeTask::Work work, const kernels::UpdateRule& rule, float* image);

  [[nodiscard]] Strips scratch() const { return {scratch_.data(), layout_.scratch_stride}; }
  [[nodiscard]] Strips ratio() const { return {ratio_.data(), layout_.spectrum_stride}; }
  [[nodiscard]] Strips sum(Index group) const {
    return {sums_.data() + group * layout_.spectrum_size(), layout_.spectrum_stride};
  }
  [[nodiscard]] Strips kernel_strips(Index kernel) const {
    return {kernels_.data() + kernel * layout_.line, layout_.workload.kernels * layout_.line};
  }
  template <class Visit>
  void for_each_bin(Index kernel, const Visit& visit) const;

  template <class Pixel>
  void sweep_image_rows(Pixel* image, Shape box, Strips strips);
  void sweep_volume_rows(kernels::cpu::VolumeTask::Work work, const kernels::UpdateRule& rule,
                         Index first_kernel);

  [[nodiscard]] kernels::cpu::UpcomingData::Strips next_strip(Strips strips, Index strip,
                                                              Index floats) const;
  void fetch_kernels_ahead(kernels::cpu::ColumnTask& task) const;
  void transform_columns(Strips source, Shape box, Strips spectrum, float factor = 1);
  void convolve_columns(bool forward);
  void exchange_batch(Index finished, Index started);
  void invert_sum();

  SweepLayout layout_;
  const kernels::cpu::KernelSet& kernel_set_;
  Team team_;
  PlaneTransforms transforms_;

  /// [strip][kernel][line], scrambled, and scaled so that no other step need be.
  DeviceArray<float> kernels_;
  /// [strip][plane of the batch][stored rows].
  DeviceArray<float> scratch_;
  DeviceArray<float> ratio_;
  DeviceArray<float> sums_;
};

}  // namespace rldecon::cpu
