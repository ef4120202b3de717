#include "src/cuda/gpu_engine.hpp"

#include <utility>

#include "rldecon/error.hpp"
#include "src/core/host_memory.hpp"

namespace rldecon::cuda {
namespace {

/// For what nobody asks for by name: cudaMalloc's rounding to 2 MB, kernels that load on first use,
/// graphs, and the temporaries of reductions.
constexpr std::size_t kReserveBytes = std::size_t{48} << 20;

}  // namespace

std::size_t GpuEngine::common_bytes(const Workload& workload, const kernels::VolumeLayout& layout) {
  const auto voxels = static_cast<std::size_t>(workload.solver_volumes * layout.size());
  return voxels * sizeof(float) + workload.solver_bytes + kReserveBytes;
}

GpuEngine::GpuEngine(std::string name, int card, const kernels::VolumeLayout& layout)
    : name_(std::move(name)),
      card_(card),
      layout_(layout),
      compute_(make_stream(card)),
      copies_(make_stream(card)) {}

cudaStream_t GpuEngine::stream() const {
  select_card(card_);
  return compute_.get();
}

std::size_t GpuEngine::free_bytes() const {
  select_card(card_);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the card's free memory");
  return free;
}

void GpuEngine::claim(std::size_t bytes) {
  bytes_needed_ = bytes;
  if (const std::size_t free = free_bytes(); bytes > free) {
    throw_card_full("has " + describe_bytes(free) + " free");
  }
  block_results_ = allocate(kReductionBlocks * sizeof(double));
}

void GpuEngine::throw_card_full(const std::string& shortfall) const {
  throw OutOfMemory("this job needs " + describe_bytes(bytes_needed_) +
                        " of GPU memory, but cuda:" + std::to_string(card_) + " " + shortfall +
                        ". Free the card, choose fewer planes or a support, or use --device cpu.",
                    bytes_needed_);
}

DeviceMemory GpuEngine::allocate(std::size_t bytes) {
  cudaStream_t queue = stream();
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, std::max<std::size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw_card_full("could not allocate " + describe_bytes(bytes) + " of it");
  }
  check(status, "allocating memory");
  bytes_held_ += bytes;
  DeviceMemory memory(block, [this, bytes](void* owned) {
    drain();
    HandleDeleter<cudaFree>{}(owned);
    bytes_held_ -= bytes;
  });
  check(cudaMemsetAsync(block, 0, bytes, queue), "clearing memory");
  return memory;
}

Stack::Storage GpuEngine::allocate_host(std::size_t floats) {
  select_card(card_);
  void* block = nullptr;
  const cudaError_t status = cudaHostAlloc(&block, std::max<std::size_t>(floats, 1) * sizeof(float),
                                           cudaHostAllocPortable);
  if (status == cudaErrorMemoryAllocation) {
    // Some systems limit pinned memory. Ordinary memory is only slower.
    cudaGetLastError();
    return allocate_zeroed<float>(floats);
  }
  check(status, "pinning host memory");
  return owned_by_card<cudaFreeHost>(card_, block);
}

void GpuEngine::upload(void* target, const void* host, std::size_t bytes) {
  check(cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, stream()),
        "copying to the card");
  synchronize();  // If `host` is pinned, it has not been read yet.
}

void GpuEngine::copy(void* target, const void* source, std::size_t bytes) {
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, stream()),
        "copying within the card");
}

void GpuEngine::await_caller() {
  cudaStream_t queue = stream();
  queue_behind(queue, mark(nullptr));
}

void GpuEngine::download(void* host, const void* source, std::size_t bytes) {
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, stream()),
        "copying from the card");
  synchronize();
}

std::function<void()> GpuEngine::download_async(void* host, const void* source, std::size_t bytes) {
  queue_behind(copies_.get(), mark(stream()));
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, copies_.get()),
        "copying from the card");
  // The thread that waits should sleep, not spin: it competes with those that read and write files.
  const std::shared_ptr<CUevent_st> copied =
      mark(copies_.get(), cudaEventDisableTiming | cudaEventBlockingSync);
  return [copied, card = card_] {
    select_card(card);
    check(cudaEventSynchronize(copied.get()), "copying from the card");
  };
}

void GpuEngine::await_downloads() {
  cudaStream_t queue = stream();
  queue_behind(queue, mark(copies_.get()));
}

void GpuEngine::synchronize() { check(cudaStreamSynchronize(stream()), "computing"); }

// NOLINTNEXTLINE(bugprone-exception-escape): only the test double's runtime can throw
void GpuEngine::drain() const noexcept {
  cudaSetDevice(card_);
  cudaStreamSynchronize(compute_.get());
  cudaStreamSynchronize(copies_.get());
  cudaGetLastError();
}

std::function<void()> GpuEngine::record(std::function<void()> work) {
  if (recording_) return work;
  // Thread-local, so that other threads may go on allocating for their own cards.
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "recording a graph");
  recording_ = true;
  Graph graph;
  const auto finish = [&] {
    recording_ = false;
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(compute_.get(), &captured);
    graph.reset(captured);
    return status;
  };
  try {
    work();
  } catch (...) {
    finish();
    cudaGetLastError();
    throw;
  }
  check(finish(), "recording a graph");

  cudaGraphExec_t handle = nullptr;
  check(cudaGraphInstantiateWithFlags(&handle, graph.get(), 0), "preparing a graph");
  const std::shared_ptr<CUgraphExec_st> replay = GraphExec(handle);
  return [this, replay, work = std::move(work)] {
    if (recording_) return work();
    check(cudaGraphLaunch(replay.get(), stream()), "launching a graph");
  };
}

float GpuEngine::milliseconds_for(const std::function<void()>& work) {
  const Event start = mark(stream(), cudaEventDefault);
  work();
  const Event end = mark(stream(), cudaEventDefault);
  synchronize();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "reading its clock");
  return milliseconds;
}

}  // namespace rldecon::cuda
