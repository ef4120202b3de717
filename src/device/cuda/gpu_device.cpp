#include "src/device/cuda/gpu_device.hpp"

#include <utility>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"

namespace rldecon::cuda {
namespace {

double seconds_between(const Event& earlier, const Event& later) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.get(), later.get()), "reading its clock");
  return milliseconds / 1e3;
}

/// All the time that the GPU was left idle, up to the end of `pause`, which has been passed.
double idle_seconds(const std::shared_ptr<const GpuDevice::Pause>& pause) {
  return pause ? pause->earlier_seconds + seconds_between(pause->begun, pause->ended) : 0;
}

class EventFence final : public Fence {
 public:
  /// A thread that waits should sleep, not spin: it competes with those that read and write files.
  EventFence(int gpu, cudaStream_t stream, std::shared_ptr<const GpuDevice::Pause> last_pause = {})
      : gpu_(gpu),
        event_(mark(stream, cudaEventBlockingSync)),
        last_pause_(std::move(last_pause)) {}

  void wait() const override {
    const KeepCurrentGpu keep;
    select_gpu(gpu_);
    if (cudaEventQuery(event_.get()) == cudaSuccess) return;
    cudaGetLastError();  // "Not ready" is no failure, and a real one shows again below.
    check(cudaEventSynchronize(event_.get()), "computing");
  }

  [[nodiscard]] double seconds_since(const Fence& earlier) const override {
    const KeepCurrentGpu keep;
    select_gpu(gpu_);
    const auto& other = dynamic_cast<const EventFence&>(earlier);
    const double idle = idle_seconds(last_pause_) - idle_seconds(other.last_pause_);
    return std::max(seconds_between(other.event_, event_) - idle, 0.0);
  }

 private:
  int gpu_;
  Event event_;
  std::shared_ptr<const GpuDevice::Pause> last_pause_;
};

}  // namespace

GpuDevice::GpuDevice(int gpu)
    : gpu_(gpu),
      compute_(make_stream(gpu)),
      uploads_(make_stream(gpu)),
      downloads_(make_stream(gpu)) {}

cudaStream_t GpuDevice::stream() {
  launch_held();
  return resume();
}

cudaStream_t GpuDevice::resume() {
  select_gpu(gpu_);
  if (idle_since_) {
    last_pause_ = std::make_shared<Pause>(Pause{
        std::move(idle_since_), mark(compute_.get(), cudaEventDefault), idle_seconds(last_pause_)});
  }
  return compute_.get();
}

std::size_t GpuDevice::free_bytes() const {
  select_gpu(gpu_);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
  return free;
}

void GpuDevice::claim(std::size_t bytes) {
  bytes_needed_ = bytes;
  if (const std::size_t free = free_bytes(); bytes > free) {
    throw_gpu_full("has " + describe_bytes(free) + " free");
  }
  // A reduction has up to two terms.
  block_results_ = allocate(sizeof(double) * 2 * kReductionBlocks * kernels::kFramesPerLaunch);
}

void GpuDevice::throw_gpu_full(const std::string& shortfall) const {
  throw OutOfMemory("this job needs " + describe_bytes(bytes_needed_) +
                        " of GPU memory, but cuda:" + std::to_string(gpu_) + " " + shortfall +
                        ". Free the GPU, choose fewer planes or a support, or use --device cpu.",
                    bytes_needed_);
}

DeviceMemory GpuDevice::allocate(std::size_t bytes) {
  cudaStream_t queue = stream();
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, std::max<std::size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw_gpu_full("could not allocate " + describe_bytes(bytes) + " of it");
  }
  check(status, "allocating memory");
  bytes_held_ += bytes;
  DeviceMemory memory(block, [this, bytes](void* owned) {
    const KeepCurrentGpu keep;
    drain();
    HandleDeleter<cudaFree>{}(owned);
    bytes_held_ -= bytes;
  });
  check(cudaMemsetAsync(block, 0, bytes, queue), "clearing memory");
  return memory;
}

Stack::Storage GpuDevice::allocate_host(std::size_t floats) {
  select_gpu(gpu_);
  void* block = nullptr;
  const cudaError_t status = cudaHostAlloc(&block, std::max<std::size_t>(floats, 1) * sizeof(float),
                                           cudaHostAllocPortable);
  if (status == cudaErrorMemoryAllocation) {
    // Some systems limit pinned memory. Ordinary memory is only slower.
    cudaGetLastError();
    return allocate_zeroed<float>(floats);
  }
  check(status, "pinning host memory");
  return owned_by_gpu<cudaFreeHost>(gpu_, block);
}

bool GpuDevice::is_pinned(const void* host) const {
  select_gpu(gpu_);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host), "asking about host memory");
  return attributes.type == cudaMemoryTypeHost;
}

void GpuDevice::queue_upload(void* target, const void* host, std::size_t bytes) {
  check(cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, stream()),
        "copying to the GPU");
}

void GpuDevice::upload_ahead(void* target, const void* host, std::size_t bytes) {
  cudaStream_t queue = stream();
  check(cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, uploads_.get()),
        "copying to the GPU");
  queue_behind(queue, mark(uploads_.get()));
}

void GpuDevice::copy(void* target, const void* source, std::size_t bytes) {
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, stream()),
        "copying within the GPU");
}

void GpuDevice::await_caller() {
  cudaStream_t queue = stream();
  queue_behind(queue, mark(nullptr));
}

void GpuDevice::queue_download(void* host, const void* source, std::size_t bytes) {
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, stream()),
        "copying from the GPU");
}

std::function<void()> GpuDevice::download_async(void* host, const void* source, std::size_t bytes) {
  queue_behind(downloads_.get(), mark(stream()));
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, downloads_.get()),
        "copying from the GPU");
  return [copied = std::make_shared<EventFence>(gpu_, downloads_.get())] { copied->wait(); };
}

void GpuDevice::await_downloads() {
  cudaStream_t queue = stream();
  queue_behind(queue, mark(downloads_.get()));
}

void GpuDevice::synchronize() {
  cudaStream_t queue = stream();
  Event drained = mark(queue, cudaEventDefault);
  check(cudaStreamSynchronize(queue), "computing");
  idle_since_ = std::move(drained);
}

std::shared_ptr<const Fence> GpuDevice::fence() {
  cudaStream_t queue = stream();
  return std::make_shared<EventFence>(gpu_, queue, last_pause_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the test double's runtime can throw
void GpuDevice::drain() const noexcept {
  try_select_gpu(gpu_);
  cudaStreamSynchronize(compute_.get());
  cudaStreamSynchronize(uploads_.get());
  cudaStreamSynchronize(downloads_.get());
  cudaGetLastError();
}

float GpuDevice::milliseconds_for(const std::function<void()>& work) {
  const std::shared_ptr<const Fence> start = fence();
  work();
  const std::shared_ptr<const Fence> end = fence();
  end->wait();
  return static_cast<float>(1e3 * end->seconds_since(*start));
}

}  // namespace rldecon::cuda
