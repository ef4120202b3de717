// GPU memory that belongs to the caller, and so to no plan.
#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

std::optional<int> gpu_holding(const void* pointer) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, pointer) != cudaSuccess) {
    cudaGetLastError();
    return std::nullopt;
  }
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged) {
    return std::nullopt;
  }
  return attributes.device;
}

Stack::Storage allocate(int gpu, std::size_t floats) {
  select_gpu(gpu);
  const std::size_t bytes = floats * sizeof(float);
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfMemory("cuda:" + std::to_string(gpu) + " has no room for " + describe_bytes(bytes),
                      bytes);
  }
  check(status, "allocating memory");
  return owned_by_gpu<cudaFree>(gpu, block);
}

void copy_to_host(int gpu, void* host, const void* source, std::size_t bytes) {
  select_gpu(gpu);
  check(cudaMemcpy(host, source, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
}

void copy_to_gpu(int gpu, void* target, const void* host, std::size_t bytes) {
  select_gpu(gpu);
  check(cudaMemcpy(target, host, bytes, cudaMemcpyHostToDevice), "copying to the GPU");
  // A copy from pageable memory returns once it is staged, and other streams would not wait for it.
  check(cudaStreamSynchronize(nullptr), "copying to the GPU");
}

void finish_all_work(int gpu) {
  select_gpu(gpu);
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

}  // namespace rldecon::cuda
