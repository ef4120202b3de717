// The members of GpuDevice that run the solver's pointwise operations.
#include <algorithm>
#include <type_traits>
#include <variant>

#include "src/device/cuda/gpu_device.hpp"
#include "src/device/cuda/launch.cuh"

namespace rldecon::cuda {
namespace {

using Pass = GpuDevice::Pass;

template <class Kind, class Operation>
const Operation& operation_of(const Pass& pass) {
  return std::get<Operation>(std::get<Kind>(pass.operation));
}

template <class Kind, class Operation>
void launch_reductions(cudaStream_t stream, std::span<const Pass> passes, double* block_results) {
  using Combine =
      std::conditional_t<std::is_same_v<Kind, kernels::Maximum>, kernels::KeepLarger, kernels::Add>;
  constexpr int kTerms = std::is_same_v<Kind, kernels::SumPair> ? 2 : 1;
  TiledGrid first = tile(passes.front().extent, GpuDevice::kReductionBlocks);
  TiledGrid second = tile({1, static_cast<int>(first.blocks.x * first.blocks.y)}, 1);
  first.blocks.z = second.blocks.z = static_cast<unsigned>(passes.size());
  kernels::ReduceKernel<Operation, Combine, kTerms> blocks{first.tiling};
  kernels::ReduceKernel<kernels::BlockResult<kTerms>, Combine, kTerms> totals{second.tiling};
  for (std::size_t i = 0; i < passes.size(); ++i) {
    blocks.operations[i] = operation_of<Kind, Operation>(passes[i]);
    blocks.results[i] = block_results + i * kTerms * GpuDevice::kReductionBlocks;
    totals.operations[i] = {blocks.results[i]};
    totals.results[i] = passes[i].result;
  }
  launch(stream, first.blocks, blocks);
  launch(stream, second.blocks, totals);
}

template <class Kind, class Operation>
void launch_alike(cudaStream_t stream, std::span<const Pass> passes, double* block_results) {
  if constexpr (std::is_same_v<Kind, kernels::Map>) {
    launch_maps(stream, passes.front().extent, std::ssize(passes),
                [&](Index i) { return operation_of<Kind, Operation>(passes[i]); });
  } else {
    launch_reductions<Kind, Operation>(stream, passes, block_results);
  }
}

}  // namespace

void GpuDevice::launch_passes(std::span<const Pass> alike) {
  cudaStream_t queue = resume();
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        std::visit(
            [&]<class Operation>(const Operation& /*operation*/) {
              launch_alike<Kind, Operation>(queue, alike, as<double>(block_results_));
            },
            kind);
      },
      alike.front().operation);
}

}  // namespace rldecon::cuda
