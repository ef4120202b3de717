#include "src/device/cuda/backend.hpp"

#include <future>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/device/cuda/hexadecimal.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {
namespace {

std::string version_text(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string why_no_gpus(cudaError_t status) {
  cudaGetLastError();
  if (status == cudaSuccess || status == cudaErrorNoDevice) return "no CUDA GPU was found";
  if (status != cudaErrorInsufficientDriver) {
    return std::string("CUDA could not start: ") + cudaGetErrorString(status);
  }
  // A missing driver and an old one share a status.
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no CUDA driver is installed";
  }
  return "the driver supports CUDA " + version_text(driver / 1000, driver % 1000 / 10) +
         ", and this build needs " + std::to_string(CUDART_VERSION / 1000);
}

}  // namespace

Gpu examine_gpu(int index) {
  Gpu gpu{"cuda:" + std::to_string(index), {}};
  try {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "asking about the GPU");
    gpu.name = properties.name;
    gpu.memory = properties.totalGlobalMem;
    gpu.uuid = hexadecimal(std::as_bytes(std::span(properties.uuid.bytes)));
    if (10 * properties.major + properties.minor < RLDECON_OLDEST_ARCHITECTURE) {
      gpu.obstacle =
          gpu.name + " has compute capability " + version_text(properties.major, properties.minor) +
          ", and this build needs " +
          version_text(RLDECON_OLDEST_ARCHITECTURE / 10, RLDECON_OLDEST_ARCHITECTURE % 10);
    } else if (gpu_attribute(cudaDevAttrComputeMode, index) == cudaComputeModeProhibited) {
      gpu.obstacle = gpu.name + " is set to refuse computing";
    } else {
      cufft_library();
    }
  } catch (const DeviceError& error) {
    gpu.obstacle = error.what();
  }
  return gpu;
}

DeviceList list_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return {{}, why_no_gpus(status)};
  DeviceList found;
  for (int index = 0; index < count; ++index) found.gpus.push_back(examine_gpu(index));
  return found;
}

std::string claim_gpu(int gpu) {
  if (gpu_attribute(cudaDevAttrComputeMode, gpu) != cudaComputeModeExclusiveProcess) return {};
  // On a thread of its own, so that the caller's device stays as it is.
  const cudaError_t status = std::async(std::launch::async, cudaSetDevice, gpu).get();
  if (status != cudaErrorDevicesUnavailable) return {};
  return "cuda:" + std::to_string(gpu) +
         " is busy: it serves one process at a time, and another has it";
}

void warm_up(int gpu) {
  try {
    const KeepCurrentGpu keep;
    select_gpu(gpu);  // Since CUDA 12, this creates the context.
    cufft_library();
  } catch (const DeviceError&) {
    return;
  }
}

// GPU memory that belongs to the caller, and so to no plan.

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
  const KeepCurrentGpu keep;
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
  const KeepCurrentGpu keep;
  select_gpu(gpu);
  check(cudaMemcpy(host, source, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
}

void copy_to_gpu(int gpu, void* target, const void* host, std::size_t bytes) {
  const KeepCurrentGpu keep;
  select_gpu(gpu);
  check(cudaMemcpy(target, host, bytes, cudaMemcpyHostToDevice), "copying to the GPU");
  // A copy from pageable memory returns once it is staged, and other streams would not wait for it.
  check(cudaStreamSynchronize(nullptr), "copying to the GPU");
}

void finish_all_work(int gpu) {
  const KeepCurrentGpu keep;
  select_gpu(gpu);
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

}  // namespace rldecon::cuda
