#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "kernels/pointwise/operations.hpp"
#include "rldecon/stack.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "src/device/cuda/runtime.hpp"

namespace rldecon::cuda {

/// The spectrum of `grid` as cuFFT lays it out.
kernels::Extent half_spectrum(Shape grid);
Index bin_count(Shape grid);

/// Real transforms of one grid in both directions, for each of a few batch sizes. Data is packed,
/// out of place and 8-byte aligned, and neither direction is normalised.
class CufftPlans {
 public:
  /// Empty if the GPU lacks the memory for cuFFT's own tables. Throws DeviceError.
  static std::unique_ptr<CufftPlans> make(Shape grid, const std::vector<Index>& batches,
                                          cudaStream_t stream);
  CufftPlans() = default;
  CufftPlans(const CufftPlans&) = delete;
  CufftPlans& operator=(const CufftPlans&) = delete;
  ~CufftPlans();

  /// All plans share one work area, which is safe because they share one stream.
  [[nodiscard]] std::size_t work_bytes() const { return work_bytes_; }
  void set_work_area(void* area);

  void forward(Index batch, const float* grids, float2* spectra) const;
  void inverse_destroying(Index batch, float2* spectra, float* grids) const;

 private:
  const CufftLibrary& cufft_ = cufft_library();
  std::map<std::pair<cufftType, Index>, cufftHandle> plans_;
  std::size_t work_bytes_ = 0;
};

}  // namespace rldecon::cuda
