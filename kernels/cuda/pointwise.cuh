#pragma once

#include <cstdint>

#include "kernels/cuda/dialect.cuh"
#include "kernels/pointwise/operations.hpp"

// Kernels that call an operation once for each (row, column) of an extent.
namespace rldecon::kernels {

constexpr int kPointwiseThreads = 256;

/// Shares an extent out among a grid of any size. A block's threads form rows of 2^lane_shift, so
/// that narrow extents keep it busy too.
struct Tiling {
  Extent extent;
  int lane_shift;

  template <class Visit>
  RLDECON_DEVICE void for_each(Visit&& visit) const {
    const unsigned lanes = 1U << lane_shift;
    const std::int64_t block_rows = kPointwiseThreads >> lane_shift;
    const unsigned first_column = blockIdx.y * lanes + (threadIdx.x & (lanes - 1));
    for (std::int64_t row = blockIdx.x * block_rows + (threadIdx.x >> lane_shift);
         row < extent.rows; row += gridDim.x * block_rows) {
      for (unsigned column = first_column; column < static_cast<unsigned>(extent.columns);
           column += gridDim.y * lanes) {
        visit(row, static_cast<int>(column));
      }
    }
  }
};

template <class Operation>
struct MapKernel {
  static constexpr int kThreads = kPointwiseThreads;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = 0;

  Tiling tiling;
  Operation operation;

  RLDECON_DEVICE void operator()() const { tiling.for_each(operation); }
};

/// Ways to combine values. Both start from 0.
struct Add {
  RLDECON_DEVICE double operator()(double a, double b) const { return a + b; }
};
struct KeepLarger {
  RLDECON_DEVICE double operator()(double a, double b) const { return b > a ? b : a; }
};

/// results[block] = the block's values, combined in a fixed order: atomics would make the bits
/// depend on which block ran first.
template <class Operation, class Combine>
struct ReduceKernel {
  static constexpr int kThreads = kPointwiseThreads;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = kThreads * sizeof(double);
  /// The square root of kThreads, so that two rounds finish a block.
  static constexpr unsigned kFanIn = 16;

  Tiling tiling;
  Operation operation;
  double* results;

  RLDECON_DEVICE void operator()() const {
    const Combine combine;
    double own = 0;
    tiling.for_each(
        [&](std::int64_t row, int column) { own = combine(own, operation(row, column)); });

    double* shared = shared_memory<double>();
    store_shared(shared + threadIdx.x, own);
    barrier();
    if (threadIdx.x < kFanIn) {
      for (unsigned i = threadIdx.x + kFanIn; i < kThreads; i += kFanIn) {
        own = combine(own, load_shared(shared + i));
      }
      store_shared(shared + threadIdx.x, own);
    }
    barrier();
    if (threadIdx.x == 0) {
      for (unsigned i = 1; i < kFanIn; ++i) own = combine(own, load_shared(shared + i));
      store(results + (blockIdx.y * gridDim.x + blockIdx.x), own);
    }
  }
};

/// The operation of a reduction's second launch. Extent: 1 x the first launch's blocks.
struct BlockResult {
  const double* results;

  RLDECON_DEVICE double operator()(std::int64_t /*row*/, int block) const {
    return load(results + block);
  }
};

}  // namespace rldecon::kernels
