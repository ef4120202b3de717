#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/pointwise.cuh"
#include "src/base/arithmetic.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

#ifdef __CUDACC__
template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, Kernel::kResidentBlocks)
    kernel_entry(const __grid_constant__ Kernel kernel) {
  kernel();
}

template <class Kernel>
void submit(cudaStream_t stream, dim3 grid, const Kernel& kernel, int threads, int shared_bytes) {
  kernel_entry<<<grid, threads, shared_bytes, stream>>>(kernel);
}
#endif

/// Queues `kernel`. Every launch goes through here.
template <class Kernel>
void launch(cudaStream_t stream, dim3 grid, const Kernel& kernel, int threads = Kernel::kThreads,
            int shared_bytes = Kernel::kSharedBytes) {
  constexpr int kSharedBytesWithoutAsking = 48 * 1024;
  if (shared_bytes > kSharedBytesWithoutAsking) {
    check(cudaFuncSetAttribute(reinterpret_cast<const void*>(&kernel_entry<Kernel>),
                               cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
          "asking for shared memory");
  }
  submit(stream, grid, kernel, threads, shared_bytes);
  check(cudaGetLastError(), "launching a kernel");
}

struct TiledGrid {
  kernels::Tiling tiling;
  dim3 blocks;
};

/// Depends on the extent alone, so that a sum has the same bits on every GPU.
inline TiledGrid tile(kernels::Extent extent, std::int64_t most_blocks,
                      int most_lanes = kernels::kPointwiseThreads) {
  constexpr std::int64_t kColumnsPerThread = 8;  // to spread the cost of a row's index arithmetic
  constexpr std::int64_t kMostColumnBlocks = 1024;
  int shift = 0;
  while ((1 << shift) < std::min(extent.columns, most_lanes)) ++shift;
  const auto blocks_for = [](std::int64_t work, std::int64_t share, std::int64_t most) {
    return static_cast<unsigned>(
        std::clamp<std::int64_t>(divide_rounding_up(work, share), 1, most));
  };
  const unsigned across = blocks_for(extent.columns, kColumnsPerThread << shift,
                                     std::min(kMostColumnBlocks, most_blocks));
  const unsigned down =
      blocks_for(extent.rows, kernels::kPointwiseThreads >> shift, most_blocks / across);
  return {{extent, shift}, dim3(down, across)};
}

/// Queues operation(row, column) for all of `extent`, which has no spans.
template <class Operation>
void launch_map(cudaStream_t stream, kernels::Extent extent, const Operation& operation) {
  const TiledGrid grid = tile(extent, INT32_MAX);
  launch(stream, grid.blocks, kernels::MapKernel<Operation, 1>{grid.tiling, {operation}});
}

/// Queues operation_of(frame) over any extent, for each frame of a batch.
template <class OperationOf>
void launch_maps(cudaStream_t stream, kernels::Extent extent, Index frames,
                 const OperationOf& operation_of, int most_lanes = kernels::kPointwiseThreads) {
  TiledGrid grid = tile(extent, INT32_MAX, most_lanes);
  for (Index first = 0; first < frames; first += kernels::kFramesPerLaunch) {
    kernels::MapKernel<decltype(operation_of(first)), kernels::kFramesPerLaunch> kernel{
        grid.tiling};
    grid.blocks.z =
        static_cast<unsigned>(std::min<Index>(frames - first, kernels::kFramesPerLaunch));
    for (unsigned i = 0; i < grid.blocks.z; ++i) kernel.operations[i] = operation_of(first + i);
    launch(stream, grid.blocks, kernel);
  }
}

}  // namespace rldecon::cuda
