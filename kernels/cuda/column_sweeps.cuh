#pragma once

#include "kernels/cuda/line_fft.cuh"
#include "kernels/cuda/packed_spectrum.cuh"
#include "kernels/cuda/strips.cuh"

// The fused engine's first and third sweeps. Block (s, g) takes strip s of pairs g, g + gridDim.y,
// and so on, and keeps its share of the ratio or of the sum in registers all the while. A block may
// be alone on its multiprocessor, so it asks for its next data before a transform, into registers.
// Prefetching into the L2 cache measured slower. Bytes moved are in volumes.
namespace rldecon::kernels {

struct ColumnArguments {
  LineSetup lines;
  PackedSpectrum spectrum;
  int pairs;
  /// A plane for each pair of kernels.
  Strips planes;
  /// A plane for each group of blocks, gridDim.y in all.
  Strips images;
};

/// One thread's part in a column sweep.
template <class Fft>
struct ColumnThread {
  using Points = typename Fft::Points;
  using Frequencies = typename Fft::Frequencies;

  /// The bins of one pair's spectrum that this thread's inner tasks need.
  struct KernelPart {
    PackedBins bins[Fft::kInnerRounds][Fft::kInnerRadix / 2];
    float unit;

    [[nodiscard]] RLDECON_DEVICE Bin at(int round, int c) const {
      return bins[round][c / 2].unpack(c % 2, unit);
    }
    /// Always true, since no unit is negative. Asking puts the wait for the bins ahead of the next
    /// prefetch, which a later wait would include. The look at shared memory keeps the compiler
    /// from asking before the last barrier.
    [[nodiscard]] RLDECON_DEVICE bool has_arrived() const {
      return !(unit < -fabsf(load_shared(shared_memory<float>())));
    }
  };

  Fft fft;
  int x;

  RLDECON_DEVICE ColumnThread(const LineSetup& lines, int stage)
      : fft(lines, stage), x(static_cast<int>(blockIdx.x << lines.line_shift) + fft.line()) {}

  RLDECON_DEVICE void fetch(const PackedSpectrum& spectrum, int pair, KernelPart& part) const {
    part.unit = 0;
    fft.for_inner_tasks([&](int round, int t) {
      const unsigned* first = spectrum.first_word(pair, t, x);
      RLDECON_UNROLL
      for (int i = 0; i < Fft::kInnerRadix / 2; ++i) part.bins[round][i] = spectrum.read(first, i);
      if (round == 0) part.unit = load_table(spectrum.unit(pair, x));
    });
  }

  /// Rows from `rows` on read as zero. A thread without a task loads nothing but takes no branch,
  /// after which the compiler would wait again for earlier loads, and so for these.
  RLDECON_DEVICE void fetch(const Strips& strips, int plane, int rows,
                            Points (&v)[Fft::kOuterRounds]) const {
    RLDECON_UNROLL
    for (int round = 0; round < Fft::kOuterRounds; ++round) {
      const int j = fft.task(round);
      const int left = fft.template has_task<Fft::kOuterTasks>(round) ? rows - j : 0;
      const float2* source = strips.at(plane, j, x);
      RLDECON_UNROLL
      for (int a = 0; a < Fft::kOuterRadix; ++a) {
        const int down = a * Fft::kOuterTasks;
        v[round][a] = down < left ? to_bin(load(source + (down << strips.shift))) : Bin{0, 0};
      }
    }
  }

  RLDECON_DEVICE void put_points(Points (&v)[Fft::kOuterRounds], int rows) const {
    fft.for_outer_tasks([&](int round, int j) { fft.put_points(j, v[round], rows); });
  }

  /// Ends an inverse transform whose frequencies have been put, and stores the rows that are kept.
  RLDECON_DEVICE void finish_inverse(const Strips& strips, int plane) const {
    fft.template middle_pass<Direction::inverse>();
    fft.for_outer_tasks([&](int /*round*/, int j) {
      Points v;
      fft.take_points(j, v, strips.rows);
      float2* target = strips.at(plane, j, x);
      RLDECON_UNROLL
      for (int a = 0; a < Fft::kOuterRadix; ++a) {
        const int down = a * Fft::kOuterTasks;
        if (j < strips.rows - down) store(target + (down << strips.shift), to_float2(v[a]));
      }
    });
  }
};

/// planes[p] = IFFT(FFT(images[0]) * conj(G[p])). Moves 1.75. With no pairs, as at set-up, it
/// leaves FFT(images[0]) in its place.
template <int Entry>
struct BackProjectColumns : Sweep<Entry, false> {
  using Fft = typename Sweep<Entry, false>::Fft;
  ColumnArguments a;

  RLDECON_DEVICE void operator()() const {
    const ColumnThread<Fft> own(a.lines, 0);
    const Fft& fft = own.fft;
    typename Fft::Points points[Fft::kOuterRounds];
    own.fetch(a.images, 0, a.images.rows, points);
    fft.share_twiddles(a.lines);
    own.put_points(points, INT32_MAX);
    fft.template middle_pass<Direction::forward>();
    typename Fft::Frequencies ratio[Fft::kInnerRounds];
    fft.for_inner_tasks([&](int round, int t) {
      fft.take_frequencies(t, ratio[round]);
      if (a.pairs > 0) return;
      RLDECON_UNROLL
      for (int c = 0; c < Fft::kInnerRadix; ++c) {
        store(a.images.at(0, t + c * Fft::kInnerTasks, own.x), to_float2(ratio[round][c]));
      }
    });
    if (a.pairs == 0) return;

    const auto groups = static_cast<int>(gridDim.y);
    typename ColumnThread<Fft>::KernelPart kernel;
    own.fetch(a.spectrum, static_cast<int>(blockIdx.y), kernel);
    for (auto pair = static_cast<int>(blockIdx.y); pair < a.pairs; pair += groups) {
      fft.for_inner_tasks([&](int round, int t) {
        typename Fft::Frequencies v;
        RLDECON_UNROLL
        for (int c = 0; c < Fft::kInnerRadix; ++c) {
          v[c] = times_conjugate(ratio[round][c], kernel.at(round, c));
        }
        fft.put_frequencies(t, v);
      });
      if (pair + groups < a.pairs) own.fetch(a.spectrum, pair + groups, kernel);
      own.finish_inverse(a.planes, pair);
      barrier();  // Other threads may still be reading their points.
    }
  }
};

/// images[g] = IFFT(sum over group g's pairs of FFT(planes[p]) * G[p]). Moves 1.75.
template <int Entry>
struct ProjectColumns : Sweep<Entry, false> {
  using Fft = typename Sweep<Entry, false>::Fft;
  ColumnArguments a;

  RLDECON_DEVICE void operator()() const {
    const auto group = static_cast<int>(blockIdx.y);
    const auto groups = static_cast<int>(gridDim.y);
    typename Fft::Frequencies sum[Fft::kInnerRounds] = {};
    typename Fft::Points points[Fft::kOuterRounds];
    ColumnThread<Fft>(a.lines, 0).fetch(a.planes, group, a.planes.rows, points);
    Fft(a.lines, 0).share_twiddles(a.lines);
    // The spectrum and the next plane take turns to be in flight.
    for (int pair = group; pair < a.pairs; pair += groups) {
      const ColumnThread<Fft> own(a.lines, pair);
      const Fft& fft = own.fft;
      own.put_points(points, a.planes.rows);
      typename ColumnThread<Fft>::KernelPart kernel;
      own.fetch(a.spectrum, pair, kernel);
      fft.template middle_pass<Direction::forward>();
      // Fetching zero rows lets the compiler reuse the points' registers in the middle pass.
      // Skipping the fetch would not.
      const bool more = pair + groups < a.pairs && kernel.has_arrived();
      own.fetch(a.planes, more ? pair + groups : pair, more ? a.planes.rows : 0, points);
      fft.for_inner_tasks([&](int round, int t) {
        typename Fft::Frequencies v;
        fft.take_frequencies(t, v);
        RLDECON_UNROLL
        for (int c = 0; c < Fft::kInnerRadix; ++c) {
          sum[round][c] = sum[round][c] + times(v[c], kernel.at(round, c));
        }
      });
      barrier();  // Other threads may still be reading their frequencies.
    }
    const ColumnThread<Fft> own(a.lines, 1);
    own.fft.for_inner_tasks([&](int round, int t) { own.fft.put_frequencies(t, sum[round]); });
    own.finish_inverse(a.images, group);
  }
};

}  // namespace rldecon::kernels
