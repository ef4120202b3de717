#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "src/device/compute_device.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

/// What both CUDA engines share: memory, streams and the pointwise operations. Subclasses add the
/// convolutions.
///
/// Launches are plain, and never captured into a graph: during a capture, cudaDeviceSynchronize
/// fails in every other thread of the program that we are a library of.
class GpuEngine : public Engine {
 public:
  /// Blocks in a reduction's first launch: several for each multiprocessor of the largest GPU.
  static constexpr int kReductionBlocks = 1024;

  /// The memory that a job takes apart from the convolutions' own.
  static std::size_t common_bytes(const Workload& workload, const kernels::VolumeLayout& layout);

  [[nodiscard]] Description describe() const final { return {name_, reason_, 0, bytes_held_}; }
  [[nodiscard]] bool runs_on_host() const final { return false; }
  [[nodiscard]] kernels::VolumeLayout layout() const final { return layout_; }

  [[nodiscard]] DeviceMemory allocate(std::size_t bytes) final;
  [[nodiscard]] Stack::Storage allocate_host(std::size_t floats) final;
  [[nodiscard]] bool is_pinned(const void* host) const final;
  void queue_upload(void* target, const void* host, std::size_t bytes) final;
  void upload_ahead(void* target, const void* host, std::size_t bytes) final;
  void copy(void* target, const void* source, std::size_t bytes) final;
  void await_caller() final;
  void queue_download(void* host, const void* source, std::size_t bytes) final;
  [[nodiscard]] std::function<void()> download_async(void* host, const void* source,
                                                     std::size_t bytes) final;
  void await_downloads() final;
  void synchronize() final;
  [[nodiscard]] std::shared_ptr<const Fence> fence() final;
  [[nodiscard]] double sum(const float* values, Index count) final;

  void map(const kernels::Map& operation, kernels::Extent extent) final;
  void reduce(const kernels::Sum& operation, kernels::Extent extent, double* total) final;
  void reduce(const kernels::Maximum& operation, kernels::Extent extent, double* largest) final;

  /// Runs `work`, waits, and returns how long the GPU took over it.
  [[nodiscard]] float milliseconds_for(const std::function<void()>& work);
  void set_reason(std::string reason) { reason_ = std::move(reason); }

 protected:
  GpuEngine(std::string name, int gpu, const kernels::VolumeLayout& layout);

  /// The stream that all computing is queued on. Also makes this GPU the thread's device.
  [[nodiscard]] cudaStream_t stream() const;
  [[nodiscard]] std::size_t free_bytes() const;
  /// Declares the memory that the whole job needs, before anything is allocated.
  /// Throws OutOfMemory if the GPU has less.
  void claim(std::size_t bytes);
  /// `shortfall` completes "this job needs 3 GB, but the GPU ...".
  [[noreturn]] void throw_gpu_full(const std::string& shortfall) const;

 private:
  /// Waits for queued work, whether or not it fails.
  void drain() const noexcept;  // NOLINT(bugprone-exception-escape)

  std::string name_;
  std::string reason_;
  int gpu_;
  kernels::VolumeLayout layout_;
  Stream compute_;
  Stream uploads_;
  Stream downloads_;
  std::size_t bytes_held_ = 0;
  std::size_t bytes_needed_ = 0;
  DeviceMemory block_results_;
};

template <class T>
T* as(const DeviceMemory& memory) {
  return static_cast<T*>(memory.get());
}

}  // namespace rldecon::cuda
