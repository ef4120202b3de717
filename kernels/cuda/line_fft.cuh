#pragma once

#include "kernels/cuda/bin.cuh"
#include "kernels/cuda/fused_lengths.hpp"

// A transform of A x B x C points, in three passes that work in place in shared memory. Points and
// frequencies both reach registers in natural order.
//
//   forward:  put_points       middle_pass<forward>   take_frequencies
//   inverse:  put_frequencies  middle_pass<inverse>   take_points
//
// Outer task j has the A points j + a B C, and inner task t the C frequencies t + c A B. A task
// puts its values where it took them, so turning round at either end needs no barrier.
namespace rldecon::kernels {

/// What a block needs to know of its lines that depends on the GPU.
struct LineSetup {
  /// exp(-2 pi i a j / (A B C)) as [a][j], then exp(-2 pi i b c / (B C)) as [b][c], for the a and
  /// b that are stored powers.
  const float2* twiddles;
  /// The block has 2^line_shift lines, which neighbouring threads take in turn.
  int line_shift;
  /// Points from one line to the next in shared memory.
  int line_stride;
  /// This is always 0, but the compiler cannot know that.
  int zero = 0;
};

/// Points in shared memory from one of a line's A parts to the next. In the middle and inner passes
/// neighbouring tasks are this far apart, and an odd distance spreads them over the banks.
constexpr int part_stride(int part_points) { return part_points | 1; }

/// Only the powers of a twiddle factor up to 4 and its multiples are stored, since loading them
/// competes with the points. The rest are their products.
RLDECON_KERNEL_INLINE constexpr bool is_stored_power(int power) {
  return power < 4 || power % 4 == 0;
}

/// How many of the powers from 1 on and below `end` are stored.
RLDECON_KERNEL_INLINE constexpr int stored_powers(int end) {
  return end <= 4 ? end - 1 : 3 + (end - 1) / 4;
}

constexpr int twiddle_count(int outer, int middle, int inner) {
  return (stored_powers(outer) * middle + stored_powers(middle)) * inner;
}

/// On the test double these are real calls, which spares it compiling each butterfly many times.
template <Direction Way, int Radix>
RLDECON_DEVICE void whole_butterfly(Bin (&v)[Radix]) {
  butterfly<Way>(v);
}

/// Going forward, all but the first kLeadingLegs inputs count as zero. Going back, the other
/// outputs are set to zero.
template <Direction Way, int Radix>
RLDECON_DEVICE void pruned_butterfly(Bin (&v)[Radix]) {
  constexpr int kLegs = kLeadingLegs<Radix>;
  streamed_butterfly<Way, Radix, float, Way == Direction::forward ? kLegs : Radix>(
      [&](auto j) { return v[decltype(j)::value]; },
      [&](auto k, Bin value) {
        constexpr int kLeg = decltype(k)::value;
        v[kLeg] = Way == Direction::forward || kLeg < kLegs ? value : Bin{0, 0};
      });
}

/// One thread's view of the line that it shares with Threads - 1 others.
///
/// A kernel that prefetches needs SharedTwiddles. Its loads from global memory share a scoreboard,
/// so waiting there for a twiddle factor would wait for the prefetch too.
template <int A, int B, int C, int Threads, bool SharedTwiddles>
class LineFft {
 public:
  static constexpr int kOuterRadix = A;
  static constexpr int kInnerRadix = C;
  static constexpr int kOuterTasks = B * C;
  static constexpr int kInnerTasks = A * B;
  /// How many tasks of each kind a thread has.
  static constexpr int kOuterRounds = (kOuterTasks + Threads - 1) / Threads;
  static constexpr int kInnerRounds = (kInnerTasks + Threads - 1) / Threads;
  using Points = Bin[A];
  using Frequencies = Bin[C];

  /// `stage` changes no value. It makes the compiler work out each stage's addresses afresh, where
  /// it would otherwise keep them all in registers, and spill.
  RLDECON_DEVICE LineFft(const LineSetup& setup, int stage)
      : LineFft(static_cast<int>(threadIdx.x) + stage * setup.zero, setup) {}

  /// Which of the block's lines this is.
  [[nodiscard]] RLDECON_DEVICE int line() const { return line_; }

  /// Puts the twiddle factors after the lines. All threads call it before their first transform.
  RLDECON_DEVICE void share_twiddles(const LineSetup& setup) const {
    RLDECON_KEEP_LOOP
    for (auto i = static_cast<int>(threadIdx.x); i < kTwiddles; i += Threads << setup.line_shift) {
      store_shared(after_lines(setup) + i, load_table(setup.twiddles + i));
    }
    barrier();
  }

  [[nodiscard]] RLDECON_DEVICE int task(int round) const { return round * Threads + thread_; }
  template <int Tasks>
  [[nodiscard]] RLDECON_DEVICE bool has_task(int round) const {
    return (round + 1) * Threads <= Tasks || task(round) < Tasks;
  }

  /// Both call body(round, task) for each of this thread's tasks.
  template <class Body>
  RLDECON_DEVICE void for_outer_tasks(const Body& body) const {
    for_tasks<kOuterTasks>(body);
  }
  template <class Body>
  RLDECON_DEVICE void for_inner_tasks(const Body& body) const {
    for_tasks<kInnerTasks>(body);
  }

  /// Only the line's first `used` points are not zero.
  RLDECON_DEVICE void put_points(int j, Points& v, int used) const {
    outer_butterfly<Direction::forward>(v, used);
    twiddle<Direction::forward>(v, twiddles_ + j, kOuterTasks);
    put(v, j, kPartStride);
  }

  /// Only the line's first `used` points are wanted.
  RLDECON_DEVICE void take_points(int j, Points& v, int used) const {
    take(v, j, kPartStride);
    twiddle<Direction::inverse>(v, twiddles_ + j, kOuterTasks);
    outer_butterfly<Direction::inverse>(v, used);
  }

  /// Between taking its points and putting them, an outer task may keep point k here.
  [[nodiscard]] RLDECON_DEVICE float2* own_point(int j, int k) const {
    return shared_ + j + k * kPartStride;
  }

  /// All of the block's threads must call this together.
  template <Direction Way>
  RLDECON_DEVICE void middle_pass() const {
    barrier();
    for_tasks<A * C>([&](int /*round*/, int m) {
      const int c = m / A;
      const int first = m % A * kPartStride + c;
      Bin v[B];
      take(v, first, C);
      if constexpr (Way == Direction::forward) whole_butterfly<Way>(v);
      twiddle<Way>(v, twiddles_ + kOuterTwiddles + c, C);
      if constexpr (Way == Direction::inverse) whole_butterfly<Way>(v);
      put(v, first, C);
    });
    barrier();
  }

  RLDECON_DEVICE void take_frequencies(int t, Frequencies& v) const {
    take(v, inner_start(t), 1);
    whole_butterfly<Direction::forward>(v);
  }

  RLDECON_DEVICE void put_frequencies(int t, Frequencies& v) const {
    whole_butterfly<Direction::inverse>(v);
    put(v, inner_start(t), 1);
  }

 private:
  static constexpr int kPartStride = part_stride(B * C);
  static constexpr int kOuterTwiddles = stored_powers(A) * B * C;
  static constexpr int kTwiddles = twiddle_count(A, B, C);

  RLDECON_DEVICE LineFft(int index, const LineSetup& setup)
      : line_(index & ((1 << setup.line_shift) - 1)),
        thread_(static_cast<int>(static_cast<unsigned>(index) >> setup.line_shift)),
        twiddles_(SharedTwiddles ? after_lines(setup) : setup.twiddles),
        shared_(shared_memory<float2>() + line_ * setup.line_stride) {}

  static RLDECON_DEVICE float2* after_lines(const LineSetup& setup) {
    return shared_memory<float2>() + (setup.line_stride << setup.line_shift);
  }

  static RLDECON_DEVICE Bin stored_twiddle(const float2* power) {
    return to_bin(SharedTwiddles ? load_shared(power) : load_table(power));
  }

  /// Multiplies v[r] by the rth power, or going back by its conjugate. Stored ones are `step`
  /// apart.
  template <Direction Way, int Radix>
  static RLDECON_DEVICE void twiddle(Bin (&v)[Radix], const float2* powers, int step) {
    Bin w[Radix];
    RLDECON_UNROLL
    for (int r = 1; r < Radix; ++r) {
      const int low = r % 4;
      w[r] = is_stored_power(r) ? stored_twiddle(powers + stored_powers(r) * step)
                                : times(w[r - low], w[low]);
      v[r] = Way == Direction::forward ? times(v[r], w[r]) : times_conjugate(v[r], w[r]);
    }
  }

  template <int Tasks, class Body>
  RLDECON_DEVICE void for_tasks(const Body& body) const {
    RLDECON_UNROLL
    for (int round = 0; round * Threads < Tasks; ++round) {
      if (has_task<Tasks>(round)) body(round, task(round));
    }
  }

  template <Direction Way>
  static RLDECON_DEVICE void outer_butterfly(Points& v, int used) {
    used <= kLeadingLegs<A>* kOuterTasks ? pruned_butterfly<Way>(v) : whole_butterfly<Way>(v);
  }

  static RLDECON_DEVICE int inner_start(int t) { return t % A * kPartStride + t / A * C; }

  template <int Radix>
  RLDECON_DEVICE void take(Bin (&v)[Radix], int first, int step) const {
    RLDECON_UNROLL
    for (int r = 0; r < Radix; ++r) v[r] = to_bin(load_shared(shared_ + first + r * step));
  }

  template <int Radix>
  RLDECON_DEVICE void put(const Bin (&v)[Radix], int first, int step) const {
    RLDECON_UNROLL
    for (int r = 0; r < Radix; ++r) store_shared(shared_ + first + r * step, to_float2(v[r]));
  }

  int line_;
  int thread_;
  const float2* twiddles_;
  float2* shared_;
};

/// The base of a sweep's kernel, for the rows or the columns of an entry of kFusedLengths.
template <int Entry, bool Rows>
struct Sweep {
  static constexpr FusedLength kLength = kFusedLengths[Entry];
  static constexpr BlockShape kBlock = Rows ? kLength.rows : kLength.columns;
  /// This is an upper limit. The launch gives the actual number, and the shared memory.
  static constexpr int kThreads = kBlock.lines * kBlock.threads_per_line;
  static constexpr int kResidentBlocks = kBlock.resident;
  using Fft = LineFft<kLength.outer, kLength.middle, kLength.inner, kBlock.threads_per_line, !Rows>;
};

}  // namespace rldecon::kernels
