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

  /// Heeding spans costs registers, so a kernel that is never given any may decline.
  template <bool TakesSpans = true, class Visit>
  RLDECON_DEVICE void for_each(Visit&& visit) const {
    const unsigned lanes = 1U << lane_shift;
    const std::int64_t block_rows = kPointwiseThreads >> lane_shift;
    const unsigned first_column = blockIdx.y * lanes + (threadIdx.x & (lanes - 1));
    for (std::int64_t i = blockIdx.x * block_rows + (threadIdx.x >> lane_shift); i < extent.rows;
         i += gridDim.x * block_rows) {
      std::int64_t row = i;
      unsigned column = first_column;
      auto end = static_cast<unsigned>(extent.columns);
      if (TakesSpans && extent.spans != nullptr) {
        row = load_table(&extent.spans[i].row);
        column += load_table(&extent.spans[i].first);
        end = load_table(&extent.spans[i].end);
      }
      for (; column < end; column += gridDim.y * lanes) visit(row, static_cast<int>(column));
    }
  }
};

template <class Operation, int Frames>
struct MapKernel {
  static constexpr int kThreads = kPointwiseThreads;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = 0;

  Tiling tiling;
  Operation operations[Frames];

  RLDECON_DEVICE void operator()() const {
    tiling.for_each<(Frames > 1)>(operations[Frames > 1 ? blockIdx.z : 0]);
  }
};

/// Ways to combine values. Both start from 0.
struct Add {
  RLDECON_DEVICE double operator()(double a, double b) const { return a + b; }
};
struct KeepLarger {
  RLDECON_DEVICE double operator()(double a, double b) const { return b > a ? b : a; }
};

/// What is reduced side by side in one pass.
template <int Count>
struct Terms {
  double values[Count];
};

RLDECON_DEVICE Terms<1> terms_of(float term) { return {{term}}; }
RLDECON_DEVICE Terms<2> terms_of(TermPair terms) { return {{terms.first, terms.second}}; }
template <int Count>
RLDECON_DEVICE Terms<Count> terms_of(Terms<Count> terms) {
  return terms;
}

/// results[frame][block][term] = the block's values, combined in a fixed order: atomics would make
/// the bits depend on which block ran first.
template <class Operation, class Combine, int Count>
struct ReduceKernel {
  static constexpr int kThreads = kPointwiseThreads;
  static constexpr int kResidentBlocks = 1;
  static constexpr int kSharedBytes = Count * kThreads * sizeof(double);
  /// The square root of kThreads, so that two rounds finish a block.
  static constexpr unsigned kFanIn = 16;

  Tiling tiling;
  Operation operations[kFramesPerLaunch];
  double* results[kFramesPerLaunch];

  RLDECON_DEVICE void operator()() const {
    const Combine combine;
    double own[Count]{};
    tiling.for_each([&](std::int64_t row, int column) {
      const Terms<Count> terms = terms_of(operations[blockIdx.z](row, column));
      for (int n = 0; n < Count; ++n) own[n] = combine(own[n], terms.values[n]);
    });

    double* shared = shared_memory<double>();
    const auto share = [&] {
      for (int n = 0; n < Count; ++n) store_shared(shared + n * kThreads + threadIdx.x, own[n]);
    };
    const auto take = [&](unsigned thread) {
      for (int n = 0; n < Count; ++n)
        own[n] = combine(own[n], load_shared(shared + n * kThreads + thread));
    };
    share();
    barrier();
    if (threadIdx.x < kFanIn) {
      for (unsigned i = threadIdx.x + kFanIn; i < kThreads; i += kFanIn) take(i);
      share();
    }
    barrier();
    if (threadIdx.x == 0) {
      for (unsigned i = 1; i < kFanIn; ++i) take(i);
      const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
      for (int n = 0; n < Count; ++n) store(results[blockIdx.z] + (block * Count + n), own[n]);
    }
  }
};

/// The operation of a reduction's second launch. Extent: 1 x the first launch's blocks.
template <int Count>
struct BlockResult {
  const double* results;

  RLDECON_DEVICE Terms<Count> operator()(std::int64_t /*row*/, int block) const {
    Terms<Count> terms{};
    for (int n = 0; n < Count; ++n) terms.values[n] = load(results + (block * Count + n));
    return terms;
  }
};

}  // namespace rldecon::kernels
