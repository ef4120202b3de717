// The members of GpuDevice that run the solver's pointwise operations.
#include <variant>

#include "src/device/cuda/gpu_device.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

/// A block's reduction carries one value, so a pair of sums takes two launches.
template <class Operation, bool Second>
struct TermOfPair {
  Operation operation;

  RLDECON_KERNEL_INLINE float operator()(std::int64_t row, int column) const {
    const kernels::TermPair terms = operation(row, column);
    return Second ? terms.second : terms.first;
  }
};

template <class Combine, class Operation>
void launch_reduce(cudaStream_t stream, kernels::Extent extent, const Operation& operation,
                   double* block_results, double* result) {
  const TiledGrid first = tile(extent, GpuDevice::kReductionBlocks);
  launch(stream, first.blocks,
         kernels::ReduceKernel<Operation, Combine>{first.tiling, operation, block_results});
  const TiledGrid second = tile({1, static_cast<int>(first.blocks.x * first.blocks.y)}, 1);
  launch(
      stream, second.blocks,
      kernels::ReduceKernel<kernels::BlockResult, Combine>{second.tiling, {block_results}, result});
}

}  // namespace

void GpuDevice::map(const kernels::Map& operation, kernels::Extent extent) {
  std::visit([&](const auto& chosen) { launch_map(stream(), extent, chosen); }, operation);
}

void GpuDevice::reduce(const kernels::Sum& operation, kernels::Extent extent, double* total) {
  std::visit(
      [&](const auto& chosen) {
        launch_reduce<kernels::Add>(stream(), extent, chosen, as<double>(block_results_), total);
      },
      operation);
}

void GpuDevice::reduce(const kernels::SumPair& operation, kernels::Extent extent, double* totals) {
  auto* blocks = as<double>(block_results_);
  std::visit(
      [&]<class Chosen>(const Chosen& chosen) {
        launch_reduce<kernels::Add>(stream(), extent, TermOfPair<Chosen, false>{chosen}, blocks,
                                    totals);
        launch_reduce<kernels::Add>(stream(), extent, TermOfPair<Chosen, true>{chosen}, blocks,
                                    totals + 1);
      },
      operation);
}

void GpuDevice::reduce(const kernels::Maximum& operation, kernels::Extent extent, double* largest) {
  std::visit(
      [&](const auto& chosen) {
        launch_reduce<kernels::KeepLarger>(stream(), extent, chosen, as<double>(block_results_),
                                           largest);
      },
      operation);
}

}  // namespace rldecon::cuda
