#pragma once

#include <cstddef>
#include <memory>

#include "src/convolve/convolver.hpp"
#include "src/device/cuda/gpu_device.hpp"

// The CUDA convolvers. Making one throws DeviceError or OutOfMemory.
namespace rldecon::cuda {

/// The memory that a job takes apart from the convolutions' own.
inline std::size_t common_bytes(const Workload& workload, const kernels::VolumeLayout& layout) {
  // This is kept free for what no allocation counts: cudaMalloc's rounding to 2 MB, kernels that
  // load on first use, and the temporaries of reductions.
  constexpr std::size_t kReserveBytes = std::size_t{48} << 20;
  const auto voxels = static_cast<std::size_t>(workload.solver_volumes * layout.size());
  return voxels * sizeof(float) + workload.solver_bytes + kReserveBytes;
}

inline kernels::VolumeLayout row_major_layout(const Workload& workload) {
  return {workload.kernels * workload.box.depth, static_cast<int>(workload.box.height), 0,
          static_cast<int>(workload.box.width), nullptr};
}

/// With one kernel to a batch, and without cuFFT's work area, whose size only a GPU can tell.
std::size_t cufft_convolver_bytes(const Workload& workload);
std::unique_ptr<FullGridConvolver> make_cufft_convolver(GpuDevice& device,
                                                        const Workload& workload);
/// Whether one from make_cufft_convolver took smaller batches for lack of memory.
bool has_shrunk_batches(const FullGridConvolver& cufft);

/// Whether the fused engine has kernels for `grid`. Its other functions need that.
bool fused_convolver_covers(Shape grid);
std::size_t fused_convolver_bytes(const Workload& workload);
std::unique_ptr<FullGridConvolver> make_fused_convolver(GpuDevice& device,
                                                        const Workload& workload);

/// For a workload with views, and also without cuFFT's work area.
std::size_t view_convolver_bytes(const Workload& workload);
std::unique_ptr<Convolver> make_view_convolver(GpuDevice& device, const Workload& workload);

}  // namespace rldecon::cuda
