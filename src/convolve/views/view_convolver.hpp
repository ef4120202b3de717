#pragma once

#include <vector>

#include "src/base/team.hpp"
#include "src/convolve/cpu/plane_transforms.hpp"
#include "src/convolve/views/placement.hpp"

namespace rldecon::cpu {

/// The sizes of ViewConvolver's arrays, in floats.
struct ViewLayout : StripLayout {
  ViewLayout(const Workload& job, int lane_count, int thread_count);

  [[nodiscard]] Index matrix_size() const { return workload.kernels * views * element; }
  [[nodiscard]] Index kernels_size() const { return strips * workload.grid.height * matrix_size(); }
  [[nodiscard]] Index frame_size() const { return strips * slots * slot; }
  /// All that the convolver allocates for the workload's batch.
  [[nodiscard]] std::size_t bytes() const;

  Index views;
  /// A frame's spectra are those of its planes and of its views by turns, in the same slots.
  Index slots;
  /// One spectrum's share of a strip.
  Index slot;
  /// A thread's room for a band of a view, or for the outputs of a product.
  Index buffer;
};

/// Convolves a light field lenslet by lenslet on the CPU. An update has five stages, each for all
/// frames: transform the views of the ratio; multiply by the conjugate kernels; invert, update and
/// transform each plane while it is in the cache; multiply by the kernels; invert and place the
/// views. Only the two products read the kernels, once for the whole batch.
class ViewConvolver final : public Convolver {
 public:
  ViewConvolver(ComputeDevice& device, const Workload& workload,
                const kernels::cpu::KernelSet& kernel_set);

  [[nodiscard]] std::string name() const override { return kernel_set_.name; }
  [[nodiscard]] kernels::VolumeLayout layout() const override {
    return transforms_.volume_layout();
  }
  [[nodiscard]] kernels::Extent reach() const override;
  void reserve(int frames) override;
  void set_kernel(Index kernel, std::span<const float> host, float scale) override;

  void project_batch(std::span<const Operands> frames) override;
  void back_project(float* image, float* volume) override;
  void update_batch(std::span<const Operands> frames, bool reproject) override;

 private:
  using Work = kernels::cpu::VolumeTask::Work;

  void sweep(Work work, std::span<const Operands> frames);
  void gather_views(std::span<const Operands> frames);
  void multiply(Index frames, bool adjoint);
  void sweep_planes(Work work, std::span<const Operands> frames);
  void place_views(std::span<const Operands> frames);

  /// Each works in place on the first `rows` rows. Meanwhile it fetches the next strip, and after
  /// the last one `upcoming`.
  void transform_columns(Strips spectrum, Index rows, const float* upcoming) const;
  void invert_columns(Strips spectrum, Index rows) const;
  [[nodiscard]] Strips spectrum(Index frame, Index slot) const {
    return {spectra_[frame].data() + slot * layout_.slot, layout_.slots * layout_.slot};
  }
  [[nodiscard]] float* buffer(int thread) const {
    return buffers_.data() + thread * layout_.buffer;
  }

  ComputeDevice& device_;
  ViewLayout layout_;
  const kernels::cpu::KernelSet& kernel_set_;
  Team team_;
  PlaneTransforms transforms_;
  ViewPlacement placement_;
  /// [strip][element][plane][view], scrambled, and scaled so that no other step need be.
  DeviceArray<float> kernels_;
  DeviceArray<float> buffers_;
  /// For each frame, [strip][slot][line].
  std::vector<DeviceArray<float>> spectra_;
  /// See ProductTask::lines.
  std::vector<float*> lines_;
};

}  // namespace rldecon::cpu
