#pragma once

#include "rldecon/options.hpp"
#include "src/convolve/convolver.hpp"

// Chooses among the CUDA convolvers. A build without CUDA links absent.cpp.
namespace rldecon::cuda {

/// The least device memory that `workload` runs in, as far as is known without a GPU.
std::size_t least_bytes(const Workload& workload);

/// How a workload's views differ from the full grid on this GPU, or nothing if they agree. Throws
/// DeviceError and OutOfMemory.
std::string check_views(const Workload& workload, int gpu);

/// Throws DeviceError, OutOfMemory with the bytes that the whole workload needs, or InputError if
/// `kind` cannot do this grid.
Engine make_engine(const Workload& workload, int gpu, CudaEngine kind);

}  // namespace rldecon::cuda
