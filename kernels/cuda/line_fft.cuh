#pragma once

#include "kernels/cuda/bin.cuh"

// A transform of N points, 256 to 4096, by N / 16 threads that hold 16 points each. It is
// Stockham's, in radices 16, 16 and N / 256, so points come in and go out in the same registers and
// in natural order, and pass through shared memory once or twice.
namespace rldecon::kernels {

constexpr int kPointsPerThread = 16;
/// What two passes of radix 16 transform.
constexpr int kShortestLine = kPointsPerThread * kPointsPerThread;
constexpr int kLongestLine = kShortestLine * kPointsPerThread;

/// Element j of thread t is point t + j * N / 16 of its line.
using LinePart = Bin[kPointsPerThread];

/// On the test double this is a real call, which spares it compiling each butterfly 20 times.
template <Direction Way, int Radix>
RLDECON_DEVICE void plain_butterfly(Bin (&v)[Radix]) {
  butterfly<Way>(v);
}

/// Multiplies v[r] by factors[r * stride] first, or going back by its conjugate.
template <Direction Way, int Radix>
RLDECON_DEVICE void twiddled_butterfly(Bin (&v)[Radix], const float2* factors, int stride) {
  RLDECON_UNROLL
  for (int r = 1; r < Radix; ++r) {
    const Bin factor = to_bin(load_table(factors + r * stride));
    v[r] = Way == Direction::forward ? times(v[r], factor) : times_conjugate(v[r], factor);
  }
  plain_butterfly<Way>(v);
}

/// A block transforms `Lines` lines at once, and all its threads must call transform together.
/// Half a warp must consist of 16 / Lines successive threads of each line: then no access to
/// shared memory has a bank conflict.
template <int N, int Lines>
struct LineFft {
  static constexpr int kLineThreads = N / kPointsPerThread;
  static constexpr int kThreads = Lines * kLineThreads;
  static constexpr int kSharedBytes = Lines * N * static_cast<int>(sizeof(float2));

  int line;
  int thread;
  /// exp(-2 pi i r k / 256) as [16 r][16 k], then exp(-2 pi i r k / N) as [N / 256 r][256 k].
  const float2* twiddles;

  [[nodiscard]] RLDECON_DEVICE int point(int j) const { return thread + j * kLineThreads; }

  /// Not normalised.
  template <Direction Way>
  RLDECON_DEVICE void transform(LinePart& v) const {
    constexpr int kRadix = kPointsPerThread;
    plain_butterfly<Way>(v);
    first_exchange(v);
    const int k = thread & (kRadix - 1);
    twiddled_butterfly<Way>(v, twiddles + k, kRadix);
    if constexpr (N > kShortestLine) {
      exchange(
          v, [&](int j) { return kRadix * (thread - k + j) + k; }, [&](int j) { return point(j); });
      last_pass<Way>(v);
    }
  }

 private:
  template <Direction Way>
  RLDECON_DEVICE void last_pass(LinePart& v) const {
    constexpr int kRadix = N / kShortestLine;
    constexpr int kButterflies = kPointsPerThread / kRadix;
    RLDECON_UNROLL
    for (int b = 0; b < kButterflies; ++b) {
      Bin part[kRadix];
      RLDECON_UNROLL
      for (int r = 0; r < kRadix; ++r) part[r] = v[b + r * kButterflies];
      twiddled_butterfly<Way>(part, twiddles + kShortestLine + point(b), kShortestLine);
      RLDECON_UNROLL
      for (int r = 0; r < kRadix; ++r) v[b + r * kButterflies] = part[r];
    }
  }

  /// After the first pass, v[j] is point 16 * thread + j. Neighbouring threads would all write to
  /// one bank, so point i is kept at i ^ (i / 16 % kGroup). Padding would do too, but 64 KB is all
  /// that some cards have. Each index is written as one of a few bases plus a constant, or the
  /// compiler would hold 16 addresses in registers.
  RLDECON_DEVICE void first_exchange(LinePart& v) const {
    constexpr int kGroup = kPointsPerThread / Lines;
    constexpr int kLow = kGroup - 1;
    exchange(
        v, [&](int j) { return kPointsPerThread * thread + ((j ^ thread) & kLow) + (j & ~kLow); },
        [&](int j) {
          const int sixteens = (thread >> 4) + (j * kLineThreads >> 4 & kLow);
          return (thread ^ (sixteens & kLow)) + j * kLineThreads;
        });
  }

  /// Stores each v[j] at index to(j) of the line, and then fetches it from index from(j).
  template <class To, class From>
  RLDECON_DEVICE void exchange(LinePart& v, const To& to, const From& from) const {
    float2* shared = shared_memory<float2>() + line;
    barrier();  // Others may still be reading the exchange before.
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; ++j)
      store_shared(shared + to(j) * Lines, to_float2(v[j]));
    barrier();
    RLDECON_UNROLL
    for (int j = 0; j < kPointsPerThread; ++j) v[j] = to_bin(load_shared(shared + from(j) * Lines));
  }
};

}  // namespace rldecon::kernels
