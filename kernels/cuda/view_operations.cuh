#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/cuda/bin.cuh"
#include "kernels/cuda/pointwise.cuh"

// What the convolver of views does between transforms, besides batch_operations.cuh. The CPU's
// twins are in kernels/cpu/view_products.hpp and src/convolve/views.
namespace rldecon::kernels {

/// Columns of a target's row, from `first` up to `end`, and the source of the first.
struct alignas(16) RowPiece {
  int first;
  int end;
  std::int64_t source;
};

/// target = the sum of the pieces that cover it, in their order. With one table this cuts an image
/// into views, and with its transpose it adds views up, so overlaps need no atomics. An operation
/// for MapKernel, which moves each piece and the target once.
struct AddPieces {
  /// Row r has those from row_starts[r] up to row_starts[r + 1].
  const int* row_starts;
  const RowPiece* pieces;
  const float* source;
  float* target;
  int width;

  RLDECON_DEVICE void operator()(std::int64_t row, int column) const {
    float sum = 0;
    const int end = load_table(row_starts + row + 1);
    RLDECON_KEEP_LOOP
    for (int i = load_table(row_starts + row); i < end; ++i) {
      const RowPiece piece = load_table(pieces + i);
      if (column >= piece.first && column < piece.end)
        sum += load(source + (piece.source + (column - piece.first)));
    }
    store(target + (row * width + column), sum);
  }
};

/// For each bin, outputs[frame][o] = sum over i of matrix[i][o] * inputs[frame][i]. The inputs are
/// planes and the outputs views, or with the conjugate matrix the other way round.
///
/// A block takes a warp's width of bins and kFrames frames. Its warps share the inputs through
/// shared memory and divide the outputs, so one thread reads each element of the matrix, for all
/// those frames. Every spectrum moves once, if either side has at most kChunk of them.
struct MultiplyViews {
  static constexpr int kBins = 32;
  static constexpr int kWarps = 4;
  static constexpr int kFrames = 8;
  /// A thread's outputs, and the inputs whose part of the matrix it has in flight at once.
  static constexpr int kTile = 3;
  static constexpr int kChunk = kWarps * kTile;
  static constexpr int kThreads = kWarps * kBins;
  static constexpr int kResidentBlocks = 4;
  static constexpr int kSharedBytes = kChunk * kFrames * kBins * sizeof(float2);

  struct Side {
    /// [frame][count][bin]
    float2* spectra;
    int count;
    /// Spectra of the matrix from one of this side to the next.
    int matrix_stride;
  };

  Side inputs;
  Side outputs;
  const float2* matrix;
  bool conjugates;
  std::int64_t bins;
  int frames;

  /// One thread's share.
  struct Place {
    std::int64_t bin;
    int first_frame;
    /// 0 beyond the last bin.
    int frames;
    int first_in_chunk;
    /// [input][frame][bin], from the thread's bin.
    float2* staged;
  };
  using Sums = Bin[kTile][kFrames];

  RLDECON_DEVICE void operator()() const {
    // The blocks of a larger batch that want the same matrices are neighbours, for the L2 cache.
    const unsigned groups = (frames + kFrames - 1) / kFrames;
    const std::int64_t bin = std::int64_t{blockIdx.x / groups} * kBins + threadIdx.x % kBins;
    const auto first_frame = static_cast<int>(blockIdx.x % groups * kFrames);
    const Place place{bin, first_frame, bin < bins ? frames - first_frame : 0,
                      static_cast<int>(threadIdx.x / kBins * kTile),
                      shared_memory<float2>() + threadIdx.x % kBins};
    for (int chunk = 0; chunk < outputs.count; chunk += kChunk) {
      const int output = chunk + place.first_in_chunk;
      Sums sums{};
      for (int input = 0; input < inputs.count; input += kChunk) {
        if (chunk == 0 || inputs.count > kChunk) stage(place, input);
        if (output >= outputs.count || place.frames == 0) continue;
        for (int row = 0; row < kChunk && input + row < inputs.count; row += kTile) {
          add_tile(place, row, input + row, output, sums);
        }
      }
      for_each_spectrum(place, outputs, output,
                        [&](float2* at, int o, int f) { store(at, to_float2(sums[o][f])); });
    }
  }

  /// Calls visit(address, i, frame) for the thread's bin in up to kTile spectra of each frame.
  template <class Visit>
  RLDECON_DEVICE void for_each_spectrum(const Place& place, const Side& side, int first,
                                        const Visit& visit) const {
    RLDECON_UNROLL
    for (int f = 0; f < kFrames; ++f) {
      const std::int64_t spectrum = (place.first_frame + f) * side.count + first;
      RLDECON_UNROLL
      for (int i = 0; i < kTile; ++i) {
        if (f < place.frames && first + i < side.count)
          visit(side.spectra + ((spectrum + i) * bins + place.bin), i, f);
      }
    }
  }

  /// Each warp brings kTile inputs. Those that do not exist are 0.
  RLDECON_DEVICE void stage(const Place& place, int first) const {
    float2 values[kTile][kFrames]{};
    for_each_spectrum(place, inputs, first + place.first_in_chunk,
                      [&](const float2* at, int i, int f) { values[i][f] = load(at); });
    barrier();
    RLDECON_UNROLL
    for (int n = 0; n < kTile * kFrames; ++n) {
      store_shared(place.staged + (place.first_in_chunk * kFrames + n) * kBins,
                   values[n / kFrames][n % kFrames]);
    }
    barrier();
  }

  /// The multiply-adds are spelt out, so that no compiler rounds one frame unlike another.
  RLDECON_DEVICE void add_tile(const Place& place, int row, int input, int output,
                               Sums& sums) const {
    float2 tile[kTile][kTile]{};
    RLDECON_UNROLL
    for (int n = 0; n < kTile * kTile; ++n) {
      const int i = input + n / kTile;
      const int o = output + n % kTile;
      const std::int64_t spectrum = i * inputs.matrix_stride + o * outputs.matrix_stride;
      if (i < inputs.count && o < outputs.count)
        tile[n / kTile][n % kTile] = load(matrix + (spectrum * bins + place.bin));
    }
    RLDECON_UNROLL
    for (int f = 0; f < kFrames; ++f) {
      if (f >= place.frames) continue;
      float2 staged[kTile];
      RLDECON_UNROLL
      for (int i = 0; i < kTile; ++i)
        staged[i] = load_shared(place.staged + ((row + i) * kFrames + f) * kBins);
      RLDECON_UNROLL
      for (int n = 0; n < kTile * kTile; ++n) {
        const float2 x = staged[n / kTile];
        const float2 h = tile[n / kTile][n % kTile];
        const float im = conjugates ? -h.y : h.y;
        Bin& sum = sums[n % kTile][f];
        sum = {fmaf(h.x, x.x, fmaf(-im, x.y, sum.re)), fmaf(h.x, x.y, fmaf(im, x.x, sum.im))};
      }
    }
  }
};

}  // namespace rldecon::kernels
