#include "src/device/cuda/backend.hpp"

#include <algorithm>
#include <future>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/error.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/device/cuda/hexadecimal.hpp"
#include "src/convolve/cuda/trial_cache.hpp"

namespace rldecon::cuda {
namespace {

std::string version_text(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string why_no_cards(cudaError_t status) {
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

Card examine_card(int index) {
  Card card{"cuda:" + std::to_string(index), {}};
  try {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "asking about the GPU");
    card.name = properties.name;
    card.uuid = hexadecimal(std::as_bytes(std::span(properties.uuid.bytes)));
    if (10 * properties.major + properties.minor < RLDECON_OLDEST_ARCHITECTURE) {
      card.obstacle =
          card.name + " has compute capability " +
          version_text(properties.major, properties.minor) + ", and this build needs " +
          version_text(RLDECON_OLDEST_ARCHITECTURE / 10, RLDECON_OLDEST_ARCHITECTURE % 10);
    } else if (card_attribute(cudaDevAttrComputeMode, index) == cudaComputeModeProhibited) {
      card.obstacle = card.name + " is set to refuse computing";
    } else {
      cufft_library();
    }
  } catch (const DeviceError& error) {
    card.obstacle = error.what();
  }
  return card;
}

std::unique_ptr<Engine> because(std::unique_ptr<GpuEngine> engine, std::string reason) {
  engine->set_reason(std::move(reason));
  return engine;
}

std::unique_ptr<Engine> make_better_engine(const Workload& workload, int card) {
  const TrialVerdict verdict = recall_or_try_engines(workload, card, examine_card(card));
  if (!verdict.fused_agrees) return because(make_cufft_engine(workload, card), verdict.summary);
  const auto faster = verdict.fused_is_faster ? make_fused_engine : make_cufft_engine;
  const auto slower = verdict.fused_is_faster ? make_cufft_engine : make_fused_engine;
  try {
    return because(faster(workload, card), verdict.summary);
  } catch (const OutOfMemory& first) {
    try {
      return because(slower(workload, card), "the faster engine does not fit the GPU's memory");
    } catch (const OutOfMemory& second) {
      throw second.bytes_needed() < first.bytes_needed() ? second : first;
    }
  }
}

}  // namespace

DeviceList list_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return {{}, why_no_cards(status)};
  DeviceList found;
  for (int index = 0; index < count; ++index) found.cards.push_back(examine_card(index));
  return found;
}

std::string claim_card(int card) {
  if (card_attribute(cudaDevAttrComputeMode, card) != cudaComputeModeExclusiveProcess) return {};
  // On a thread of its own, so that the caller's device stays as it is.
  const cudaError_t status = std::async(std::launch::async, cudaSetDevice, card).get();
  if (status != cudaErrorDevicesUnavailable) return {};
  return "cuda:" + std::to_string(card) +
         " is busy: it serves one process at a time, and another has it";
}

void warm_up(int card) {
  try {
    select_card(card);  // Since CUDA 12, this creates the context.
    cufft_library();
  } catch (const DeviceError&) {
    return;
  }
}

std::size_t least_bytes(const Workload& workload) {
  const std::size_t bytes = cufft_engine_bytes(workload);
  return fused_engine_covers(workload.grid) ? std::min(bytes, fused_engine_bytes(workload)) : bytes;
}

std::unique_ptr<Engine> make_engine(const Workload& workload, int card, CudaEngine kind) {
  if (kind == CudaEngine::cufft) return because(make_cufft_engine(workload, card), "requested");
  if (!fused_engine_covers(workload.grid)) {
    const std::string limit = "the fused engine covers only 2D grids of its own lengths";
    if (kind == CudaEngine::automatic) return because(make_cufft_engine(workload, card), limit);
    std::string lengths;
    for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
      lengths += (lengths.empty() ? "" : ", ") + std::to_string(entry.length());
    }
    throw InputError(limit + " (" + lengths + "), and this job's grid is " +
                     to_string(workload.grid) + ". Use --engine auto or cufft.");
  }
  if (kind == CudaEngine::fused) return because(make_fused_engine(workload, card), "requested");
  return make_better_engine(workload, card);
}

}  // namespace rldecon::cuda
