#include "src/device/cuda/backend.hpp"

#include <future>

#include "rldecon/error.hpp"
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
    select_gpu(gpu);  // Since CUDA 12, this creates the context.
    cufft_library();
  } catch (const DeviceError&) {
    return;
  }
}

}  // namespace rldecon::cuda
