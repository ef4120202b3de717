#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string>

#include "src/device/compute_device.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

/// One GPU's memory, streams and pointwise operations.
///
/// Launches are plain, and never captured into a graph: during a capture, cudaDeviceSynchronize
/// fails in every other thread of the program that we are a library of.
class GpuDevice final : public ComputeDevice {
 public:
  /// Blocks in a reduction's first launch: several for each multiprocessor of the largest GPU.
  static constexpr int kReductionBlocks = 1024;

  /// A map or a reduction of one frame.
  struct Pass {
    std::variant<kernels::Map, kernels::Sum, kernels::SumPair, kernels::Maximum> operation;
    kernels::Extent extent;
    double* result = nullptr;
  };

  /// From the end of the work that the host waited for, until the host queued more.
  struct Pause {
    Event begun;
    Event ended;
    /// Of all the pauses before it.
    double earlier_seconds;
  };

  explicit GpuDevice(int gpu);

  [[nodiscard]] int index() const { return gpu_; }
  [[nodiscard]] int threads() const override { return 0; }
  [[nodiscard]] std::size_t bytes_held() const override { return bytes_held_; }
  [[nodiscard]] bool runs_on_host() const override { return false; }

  [[nodiscard]] DeviceMemory allocate(std::size_t bytes) override;
  [[nodiscard]] Stack::Storage allocate_host(std::size_t floats) override;
  [[nodiscard]] bool is_pinned(const void* host) const override;
  void queue_upload(void* target, const void* host, std::size_t bytes) override;
  void upload_ahead(void* target, const void* host, std::size_t bytes) override;
  void copy(void* target, const void* source, std::size_t bytes) override;
  void await_caller() override;
  void queue_download(void* host, const void* source, std::size_t bytes) override;
  [[nodiscard]] std::function<void()> download_async(void* host, const void* source,
                                                     std::size_t bytes) override;
  void await_downloads() override;
  void synchronize() override;
  [[nodiscard]] std::shared_ptr<const Fence> fence() override;
  [[nodiscard]] double sum(const float* values, Index count) override;

  void map(const kernels::Map& operation, kernels::Extent extent) override {
    queue_pass({operation, extent});
  }
  void reduce(const kernels::Sum& operation, kernels::Extent extent, double* total) override {
    queue_pass({operation, extent, total});
  }
  void reduce(const kernels::SumPair& operation, kernels::Extent extent, double* totals) override {
    queue_pass({operation, extent, totals});
  }
  void reduce(const kernels::Maximum& operation, kernels::Extent extent, double* largest) override {
    queue_pass({operation, extent, largest});
  }
  void for_each_frame(std::size_t frames, const std::function<void(std::size_t)>& queue) override;

  /// Runs `work`, waits, and returns how long the GPU took over it.
  [[nodiscard]] float milliseconds_for(const std::function<void()>& work);

  /// The stream that all computing is queued on. Also makes this GPU the thread's device, and
  /// launches the passes that were held back, which other work must follow.
  [[nodiscard]] cudaStream_t stream();
  [[nodiscard]] std::size_t free_bytes() const;
  /// Declares the memory that the whole job needs, before anything is allocated.
  /// Throws OutOfMemory if the GPU has less.
  void claim(std::size_t bytes);
  /// `shortfall` completes "this job needs 3 GB, but the GPU ...".
  [[noreturn]] void throw_gpu_full(const std::string& shortfall) const;

 private:
  /// Selects the GPU, ends any pause, and gives the stream.
  cudaStream_t resume();
  void queue_pass(const Pass& pass);
  void launch_held();
  /// At most kFramesPerLaunch, of one type and extent.
  void launch_passes(std::span<const Pass> alike);
  /// Waits for queued work, whether or not it fails.
  void drain() const noexcept;  // NOLINT(bugprone-exception-escape)

  int gpu_;
  Stream compute_;
  Stream uploads_;
  Stream downloads_;
  Event idle_since_;
  std::shared_ptr<const Pause> last_pause_;
  std::size_t bytes_held_ = 0;
  std::size_t bytes_needed_ = 0;
  DeviceMemory block_results_;
  /// Within for_each_frame, the passes of each frame, and where the current one's go. In a larger
  /// batch, frames wait in line behind each other.
  std::array<std::deque<Pass>, kernels::kFramesPerLaunch> held_;
  std::deque<Pass>* holding_ = nullptr;
};

template <class T>
T* as(const DeviceMemory& memory) {
  return static_cast<T*>(memory.get());
}

}  // namespace rldecon::cuda
