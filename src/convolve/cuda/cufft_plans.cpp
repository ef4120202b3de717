#include "src/convolve/cuda/cufft_plans.hpp"

#include <algorithm>
#include <string>

#include "rldecon/error.hpp"

namespace rldecon::cuda {
namespace {

void check_cufft(cufftResult status, const char* action) {
  if (status == CUFFT_SUCCESS) return;
  // CUDA's own error, if there is one, says more than cuFFT's status.
  check(cudaGetLastError(), action);
  throw DeviceError("cuFFT failed with status " + std::to_string(status) + " while " + action +
                    ". Check the GPU with `rldecon selftest`, or use --device cpu.");
}

/// The sides that cuFFT is given, slowest first: those of `grid` that are not 1.
std::vector<long long> transform_sides(Shape grid) {
  std::vector<long long> sides{grid.depth, grid.height, grid.width};
  std::erase(sides, 1);
  if (sides.empty()) sides.push_back(1);
  return sides;
}

}  // namespace

kernels::Extent half_spectrum(Shape grid) {
  const Index last = transform_sides(grid).back();
  return {grid.size() / last, static_cast<int>(last / 2 + 1)};
}

Index bin_count(Shape grid) {
  const kernels::Extent extent = half_spectrum(grid);
  return extent.rows * extent.columns;
}

std::unique_ptr<CufftPlans> CufftPlans::make(Shape grid, const std::vector<Index>& batches,
                                             cudaStream_t stream) {
  constexpr const char* kAction = "planning a transform";
  auto made = std::make_unique<CufftPlans>();
  const CufftLibrary& cufft = made->cufft_;
  std::vector<long long> sides = transform_sides(grid);
  for (const Index batch : batches) {
    for (const cufftType type : {CUFFT_R2C, CUFFT_C2R}) {
      if (made->plans_.contains({type, batch})) continue;
      cufftHandle plan = 0;
      check_cufft(cufft.create(&plan), kAction);
      made->plans_[{type, batch}] = plan;
      check_cufft(cufft.set_auto_allocation(plan, 0), kAction);
      std::size_t work_bytes = 0;
      const cufftResult status =
          cufft.make_plan(plan, static_cast<int>(sides.size()), sides.data(), nullptr, 1, 0,
                          nullptr, 1, 0, type, batch, &work_bytes);
      if (status == CUFFT_ALLOC_FAILED) {
        cudaGetLastError();
        return nullptr;
      }
      check_cufft(status, kAction);
      check_cufft(cufft.set_stream(plan, stream), kAction);
      made->work_bytes_ = std::max(made->work_bytes_, work_bytes);
    }
  }
  return made;
}

CufftPlans::~CufftPlans() {
  for (const auto& entry : plans_) cufft_.destroy(entry.second);
}

void CufftPlans::set_work_area(void* area) {
  for (const auto& entry : plans_) {
    check_cufft(cufft_.set_work_area(entry.second, area), "setting its work area");
  }
}

void CufftPlans::forward(Index batch, const float* grids, float2* spectra) const {
  // cuFFT's signature is not const, but out of place this direction leaves its input alone.
  check_cufft(cufft_.forward(plans_.at({CUFFT_R2C, batch}), const_cast<float*>(grids), spectra),
              "transforming");
}

void CufftPlans::inverse_destroying(Index batch, float2* spectra, float* grids) const {
  check_cufft(cufft_.inverse(plans_.at({CUFFT_C2R, batch}), spectra, grids), "transforming back");
}

}  // namespace rldecon::cuda
