#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "src/device/cuda/gpu_device.hpp"

// The two CUDA engines. Making one throws DeviceError or OutOfMemory.
namespace rldecon::cuda {

/// With one kernel to a batch, and without cuFFT's work area, whose size only a GPU can tell.
std::size_t cufft_engine_bytes(const Workload& workload);
std::unique_ptr<GpuEngine> make_cufft_engine(const Workload& workload, int gpu);
/// Whether an engine from make_cufft_engine took smaller batches for lack of memory.
bool has_shrunk_batches(const GpuEngine& cufft_engine);

/// Whether the fused engine has kernels for `grid`. Its other functions need that.
bool fused_engine_covers(Shape grid);
std::size_t fused_engine_bytes(const Workload& workload);
std::unique_ptr<GpuEngine> make_fused_engine(const Workload& workload, int gpu);

}  // namespace rldecon::cuda
