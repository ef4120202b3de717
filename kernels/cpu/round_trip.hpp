#pragma once

#include "kernels/cpu/radix_pass.hpp"

namespace rldecon::kernels::cpu {

/// Blocks up to this long stay in the first-level cache through all their remaining steps, and no
/// turn is longer.
template <int L>
constexpr int kCachedElements = L < 16 ? 400 : 200;

/// How a Work meets the elements at the turn.
enum class Meeting {
  /// work(position, z) changes each in registers, between the butterflies down and up, which both
  /// run.
  in_passing,
  /// work.take(position, z) gets each that came down, and work.give(position) each that goes up.
  apart,
  /// work.turn(run, first, count) calls run(half) for each half of the work, as a Work that goes
  /// one way. Each
  /// has a loop of its own, which is short enough for the processor to overlap its rounds.
  in_halves,
};

/// Half of a turn, whose `Each` is take or give.
template <bool Down, class Each>
struct HalfWork {
  static constexpr Meeting kMeeting = Meeting::apart;
  static constexpr bool down = Down;  // NOLINT(readability-identifier-naming)
  static constexpr bool up = !Down;   // NOLINT(readability-identifier-naming)
  Each each;

  template <class Value>
  RLDECON_KERNEL_INLINE void take(std::ptrdiff_t position, Value z) const {
    each(position, z);
  }
  [[nodiscard]] RLDECON_KERNEL_INLINE auto give(std::ptrdiff_t position) const {
    return each(position);
  }
};

template <class Take>
RLDECON_KERNEL_INLINE HalfWork<true, Take> going_down(Take take) {
  return {take};
}

template <class Give>
RLDECON_KERNEL_INLINE HalfWork<false, Give> going_up(Give give) {
  return {give};
}

template <class Work>
constexpr bool turns_up() {
  if constexpr (Work::kMeeting == Meeting::in_passing) {
    return true;
  } else {
    return Work::up;
  }
}

/// `work` is a copy, because a vector store could alias the original.
template <int L, int R, class Work>
__attribute__((noinline)) void run_turn(const Work work, Element<L>* line, int first, int count,
                                        Lookahead<L>& lookahead) {
  Lookahead<L> ahead = lookahead;
  for (std::ptrdiff_t at = first; at != first + count; at += R) {
    Element<L> v[R];
    if constexpr (Work::down) {
      streamed_butterfly<Direction::forward, R, Vector<L>>(
          [&](auto q) RLDECON_INLINE_LAMBDA { return load(line + at + q.value); },
          [&](auto q, Element<L> z) RLDECON_INLINE_LAMBDA {
            if constexpr (Work::kMeeting == Meeting::apart) {
              work.take(at + q.value, z);
            } else {
              work(at + q.value, v[q.value] = z);
            }
          });
    }
    if constexpr (turns_up<Work>()) {
      streamed_butterfly<Direction::inverse, R, Vector<L>>(
          [&](auto q) RLDECON_INLINE_LAMBDA {
            if constexpr (Work::kMeeting == Meeting::apart) {
              return work.give(at + q.value);
            } else {
              return v[q.value];
            }
          },
          [&](auto q, Element<L> z) RLDECON_INLINE_LAMBDA { store(line + at + q.value, z); });
    }
    ahead.advance();
  }
  lookahead.catch_up_with(ahead);
}

/// The transform of a line, as LineSteps describes it: down, the turn, and up. Work has `down` and
/// `up`, which say whether to go that way, and its kMeeting.
template <int L, class Work>
class RoundTrip {
 public:
  RoundTrip(const LineSteps& steps, Element<L>* line, const Work& work,
            const UpcomingData& upcoming, std::size_t tile_stride)
      : steps_(steps),
        line_(line),
        work_(work),
        lookahead_(upcoming, tile_stride, butterfly_count()) {}

  /// With `narrow`, the first pass reads and writes only kNarrowLegs legs of the line itself.
  void run(bool narrow = false) { descend(0, 0, steps_.length, narrow); }

 private:
  [[nodiscard]] std::size_t butterfly_count() const {
    std::size_t one_way = 0;
    for (int i = 0; i < steps_.pass_count; ++i) one_way += steps_.length / steps_.passes[i].radix;
    const int ways = int{work_.down} + int{work_.up};
    const int turns = Work::kMeeting == Meeting::in_halves ? ways : 1;
    return one_way * ways + turns * steps_.length / steps_.turn_radix;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are passes
  void descend(int level, int first, int count, bool narrow) {
    if (level == steps_.pass_count) return turn(first, count);
    const Pass& pass = steps_.passes[level];
    Element<L>* block = line_ + first;
    if (work_.down) run_pass<L, Direction::forward>(pass, narrow, block, count, lookahead_);
    // After the pass, its legs are transforms of their own. As many go together as the cache holds.
    const int leg = pass.length / pass.radix;
    const int part = leg > kCachedElements<L> ? leg : kCachedElements<L> / leg * leg;
    for (int done = 0; done < count; done += part) {
      descend(level + 1, first + done, count - done < part ? count - done : part, false);
    }
    if (work_.up) run_pass<L, Direction::inverse>(pass, narrow, block, count, lookahead_);
  }

  void turn(int first, int count) {
    const auto run = [&](const auto& work) {
      unrolled<std::size(kTurnRadices)>([&](auto choice) RLDECON_INLINE_LAMBDA {
        constexpr int R = kTurnRadices[decltype(choice)::value];
        if (steps_.turn_radix == R) run_turn<L, R>(work, line_, first, count, lookahead_);
      });
    };
    if constexpr (Work::kMeeting == Meeting::in_halves) {
      work_.turn(run, first, count);
    } else {
      run(work_);
    }
  }

  const LineSteps& steps_;
  Element<L>* line_;
  Work work_;
  Lookahead<L> lookahead_;
};

/// Work that leaves the elements as they are, and in the line.
template <int L>
struct NoWork {
  static constexpr Meeting kMeeting = Meeting::in_halves;
  bool down;
  bool up;
  Element<L>* line;

  template <class Run>
  void turn(const Run& run, int /*first*/, int /*count*/) const {
    if (down)
      run(going_down([to = line](std::ptrdiff_t i, Element<L> z)
                         RLDECON_INLINE_LAMBDA { store(to + i, z); }));
    if (up)
      run(going_up([from = line](std::ptrdiff_t i)
                       RLDECON_INLINE_LAMBDA { return load(from + i); }));
  }
};

}  // namespace rldecon::kernels::cpu
