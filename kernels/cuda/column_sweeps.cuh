#pragma once

#include <cmath>

#include "kernels/cuda/line_fft.cuh"
#include "kernels/cuda/packed_spectrum.cuh"
#include "kernels/cuda/strips.cuh"

// The fused engine's first and third sweeps, along columns of N points. Block (s, g) takes strip s
// of pairs g, g + gridDim.y, ..., and keeps its share of the ratio or of the sum in registers all
// the while. Bytes moved are in volumes.
namespace rldecon::kernels {

template <int N>
struct ColumnSweep {
  using Fft = LineFft<N, kStripWidth>;
  static constexpr int kThreads = Fft::kThreads;
  static constexpr int kSharedBytes = Fft::kSharedBytes;
  /// A thread holds two sets of 16 bins, a packed one, and the butterflies' temporaries. The two
  /// longest lines just fit 128 registers; the others would spill, and get 168.
  static constexpr int kResidentBlocks = (N >= 2048 ? 512 : 384) / kThreads;

  static RLDECON_DEVICE Fft own_line(const float2* twiddles) {
    return {static_cast<int>(threadIdx.x % kStripWidth),
            static_cast<int>(threadIdx.x / kStripWidth), twiddles};
  }

  static RLDECON_DEVICE int column(const Fft& fft) {
    return static_cast<int>(blockIdx.x) * kStripWidth + fft.line;
  }

  static RLDECON_DEVICE void read(const Fft& fft, const Strips& strips, int plane, LinePart& v) {
    const float2* source = strips.at(plane, fft.thread, column(fft));
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; ++j) {
      v[j] = fft.point(j) < strips.rows ? to_bin(load(source + j * kThreads)) : Bin{0, 0};
    }
  }

  static RLDECON_DEVICE void write(const Fft& fft, const LinePart& v, const Strips& strips,
                                   int plane) {
    float2* target = strips.at(plane, fft.thread, column(fft));
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; ++j) {
      if (fft.point(j) < strips.rows) store(target + j * kThreads, to_float2(v[j]));
    }
  }
};

struct ColumnArguments {
  const float2* twiddles;
  PackedSpectrum spectrum;
  int pairs;
  /// A plane for each pair of kernels.
  Strips planes;
  /// A plane for each group of blocks, gridDim.y in all.
  Strips images;
};

/// planes[p] = IFFT(FFT(images[0]) * conj(G[p])). Moves 1.75.
template <int N>
struct BackProjectColumns : ColumnSweep<N> {
  using Sweep = ColumnSweep<N>;
  ColumnArguments a;

  RLDECON_DEVICE void operator()() const {
    const auto fft = Sweep::own_line(a.twiddles);
    LinePart ratio;
    Sweep::read(fft, a.images, 0, ratio);
    fft.template transform<Direction::forward>(ratio);
    for (int pair = static_cast<int>(blockIdx.y); pair < a.pairs;
         pair += static_cast<int>(gridDim.y)) {
      const PackedPart kernel = a.spectrum.template read<Sweep::kThreads>(pair);
      LinePart v;
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) v[j] = times_conjugate(ratio[j], kernel[j]);
      fft.template transform<Direction::inverse>(v);
      Sweep::write(fft, v, a.planes, pair);
    }
  }
};

/// images[g] = IFFT(sum over group g's pairs of FFT(planes[p]) * G[p]). Moves 1.75.
template <int N>
struct ProjectColumns : ColumnSweep<N> {
  using Sweep = ColumnSweep<N>;
  ColumnArguments a;

  RLDECON_DEVICE void operator()() const {
    const auto fft = Sweep::own_line(a.twiddles);
    const int group = static_cast<int>(blockIdx.y);
    LinePart sum{};
    for (int pair = group; pair < a.pairs; pair += static_cast<int>(gridDim.y)) {
      LinePart v;
      Sweep::read(fft, a.planes, pair, v);
      // Asked for now, so that it arrives during the transform.
      const PackedPart kernel = a.spectrum.template read<Sweep::kThreads>(pair);
      fft.template transform<Direction::forward>(v);
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) sum[j] = sum[j] + times(v[j], kernel[j]);
    }
    fft.template transform<Direction::inverse>(sum);
    Sweep::write(fft, sum, a.images, group);
  }
};

/// G[pair] += factor * one kernel's spectrum, at set-up. The kernel is in images[0], either with
/// its rows transformed or as NumPy's rfft2.
template <int N>
struct AddKernelColumns : ColumnSweep<N> {
  using Sweep = ColumnSweep<N>;
  ColumnArguments a;
  bool from_rfft2;
  int pair;
  Bin factor;

  RLDECON_DEVICE void operator()() const {
    const auto fft = Sweep::own_line(a.twiddles);
    LinePart v;
    if (from_rfft2) {
      RLDECON_UNROLL
      for (int j = 0; j < kPointsPerThread; ++j) v[j] = rfft2_bin(fft.point(j), Sweep::column(fft));
    } else {
      Sweep::read(fft, a.images, 0, v);
      fft.template transform<Direction::forward>(v);
    }
    const PackedPart partner = a.spectrum.template read<Sweep::kThreads>(pair);
    float largest = 0;
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; ++j) {
      v[j] = times(v[j], factor) + partner[j];
      largest = fmaxf(largest, fmaxf(fabsf(v[j].re), fabsf(v[j].im)));
    }
    a.spectrum.template write<Sweep::kThreads>(pair, PackedPart::pack(v, column_maximum(largest)));
  }

 private:
  [[nodiscard]] RLDECON_DEVICE Bin rfft2_bin(int y, int x) const {
    const int width = a.images.columns;
    const int stored = width / 2 + 1;
    if (x < stored) return to_bin(load(a.images.bins + (y * stored + x)));
    const Bin mirrored = to_bin(load(a.images.bins + ((N - y) % N * stored + width - x)));
    return {mirrored.re, -mirrored.im};
  }

  /// Its barriers also keep the column's unit from being rewritten before everyone has read it.
  static RLDECON_DEVICE float column_maximum(float own) {
    float* shared = shared_memory<float>();
    for (unsigned distance = kStripWidth; distance < Sweep::kThreads; distance *= 2) {
      barrier();
      store_shared(shared + threadIdx.x, own);
      barrier();
      own = fmaxf(own, load_shared(shared + (threadIdx.x ^ distance)));
    }
    return own;
  }
};

}  // namespace rldecon::kernels
