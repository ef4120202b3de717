#include "src/convolve/cuda/engine.hpp"

#include <algorithm>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/error.hpp"
#include "src/convolve/cuda/convolvers.hpp"
#include "src/convolve/cuda/trial_cache.hpp"

namespace rldecon::cuda {
namespace {

template <class Make>
Engine engine_with(Make make, const Workload& workload, int gpu, std::string reason) {
  auto device = std::make_unique<GpuDevice>(gpu);
  std::unique_ptr<Convolver> convolver = make(*device, workload);
  return {std::move(device), std::move(convolver), std::move(reason)};
}

Engine make_better_engine(const Workload& workload, int gpu) {
  const TrialVerdict verdict = recall_or_try_engines(workload, gpu, examine_gpu(gpu));
  if (!verdict.agrees) {
    Engine engine = engine_with(make_cufft_convolver, workload, gpu, verdict.summary);
    engine.replaces_a_wrong_one = !verdict.short_of_memory;
    return engine;
  }
  const auto faster = verdict.is_faster ? make_fused_convolver : make_cufft_convolver;
  const auto slower = verdict.is_faster ? make_cufft_convolver : make_fused_convolver;
  try {
    return engine_with(faster, workload, gpu, verdict.summary);
  } catch (const OutOfMemory& first) {
    try {
      return engine_with(slower, workload, gpu, "the faster engine does not fit the GPU's memory");
    } catch (const OutOfMemory& second) {
      throw second.bytes_needed() < first.bytes_needed() ? second : first;
    }
  }
}

}  // namespace

std::size_t least_bytes(const Workload& workload) {
  if (!workload.views.empty()) return view_convolver_bytes(workload);
  const std::size_t bytes = cufft_convolver_bytes(workload);
  return fused_convolver_covers(workload.grid) ? std::min(bytes, fused_convolver_bytes(workload))
                                               : bytes;
}

std::string check_views(const Workload& workload, int gpu) {
  const TrialVerdict verdict = recall_or_try_engines(workload, gpu, examine_gpu(gpu));
  return verdict.agrees ? "" : verdict.summary;
}

Engine make_engine(const Workload& workload, int gpu, CudaEngine kind) {
  if (!workload.views.empty())
    return engine_with(make_view_convolver, workload, gpu, "on lenslet views");
  if (kind == CudaEngine::cufft)
    return engine_with(make_cufft_convolver, workload, gpu, "requested");
  if (!fused_convolver_covers(workload.grid)) {
    const std::string limit = "the fused engine covers only 2D grids of its own lengths";
    if (kind == CudaEngine::automatic)
      return engine_with(make_cufft_convolver, workload, gpu, limit);
    std::string lengths;
    for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
      lengths += (lengths.empty() ? "" : ", ") + std::to_string(entry.length());
    }
    throw InputError(limit + " (" + lengths + "), and this job's grid is " +
                     to_string(workload.grid) + ". Use --engine auto or cufft.");
  }
  if (kind == CudaEngine::fused)
    return engine_with(make_fused_convolver, workload, gpu, "requested");
  return make_better_engine(workload, gpu);
}

}  // namespace rldecon::cuda
