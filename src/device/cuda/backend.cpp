#include "src/device/cuda/backend.hpp"

#include <algorithm>
#include <future>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/error.hpp"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/convolve/cuda/trial_cache.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/device/cuda/hexadecimal.hpp"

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

std::unique_ptr<Engine> because(std::unique_ptr<GpuEngine> engine, std::string reason) {
  engine->set_reason(std::move(reason));
  return engine;
}

std::unique_ptr<Engine> make_better_engine(const Workload& workload, int gpu) {
  const TrialVerdict verdict = recall_or_try_engines(workload, gpu, examine_gpu(gpu));
  if (!verdict.fused_agrees) return because(make_cufft_engine(workload, gpu), verdict.summary);
  const auto faster = verdict.fused_is_faster ? make_fused_engine : make_cufft_engine;
  const auto slower = verdict.fused_is_faster ? make_cufft_engine : make_fused_engine;
  try {
    return because(faster(workload, gpu), verdict.summary);
  } catch (const OutOfMemory& first) {
    try {
      return because(slower(workload, gpu), "the faster engine does not fit the GPU's memory");
    } catch (const OutOfMemory& second) {
      throw second.bytes_needed() < first.bytes_needed() ? second : first;
    }
  }
}

}  // namespace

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

std::size_t least_bytes(const Workload& workload) {
  const std::size_t bytes = cufft_engine_bytes(workload);
  return fused_engine_covers(workload.grid) ? std::min(bytes, fused_engine_bytes(workload)) : bytes;
}

std::unique_ptr<Engine> make_engine(const Workload& workload, int gpu, CudaEngine kind) {
  if (kind == CudaEngine::cufft) return because(make_cufft_engine(workload, gpu), "requested");
  if (!fused_engine_covers(workload.grid)) {
    const std::string limit = "the fused engine covers only 2D grids of its own lengths";
    if (kind == CudaEngine::automatic) return because(make_cufft_engine(workload, gpu), limit);
    std::string lengths;
    for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
      lengths += (lengths.empty() ? "" : ", ") + std::to_string(entry.length());
    }
    throw InputError(limit + " (" + lengths + "), and this job's grid is " +
                     to_string(workload.grid) + ". Use --engine auto or cufft.");
  }
  if (kind == CudaEngine::fused) return because(make_fused_engine(workload, gpu), "requested");
  return make_better_engine(workload, gpu);
}

}  // namespace rldecon::cuda
