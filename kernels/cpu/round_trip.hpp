#pragma once

#include "kernels/cpu/radix_pass.hpp"

namespace rldecon::kernels::cpu {

/// The transform of a line, as LineSteps describes it: down, the turn, and up.
/// Work has `down` and `up`, which say whether to go that way, and is called as
/// work(position, element) for each element at the turn, which it may change.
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
  /// Blocks up to this long stay in the first-level cache through all their remaining steps.
  static constexpr int kCachedElements = 400;

  [[nodiscard]] std::size_t butterfly_count() const {
    std::size_t one_way = 0;
    for (int i = 0; i < steps_.pass_count; ++i) one_way += steps_.length / steps_.passes[i].radix;
    return one_way * (int{work_.down} + int{work_.up}) + steps_.length / steps_.turn_radix;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are passes
  void descend(int level, int first, int count, bool narrow) {
    if (level == steps_.pass_count) return turn(first, count);
    const Pass& pass = steps_.passes[level];
    Element<L>* block = line_ + first;
    if (work_.down) run_pass<L, Direction::forward>(pass, narrow, block, count, lookahead_);
    // After the pass, its legs are transforms of their own. As many go together as the cache holds.
    const int leg = pass.length / pass.radix;
    const int part = leg > kCachedElements ? leg : kCachedElements / leg * leg;
    for (int done = 0; done < count; done += part) {
      descend(level + 1, first + done, count - done < part ? count - done : part, false);
    }
    if (work_.up) run_pass<L, Direction::inverse>(pass, narrow, block, count, lookahead_);
  }

  void turn(int first, int count) {
    unrolled<std::size(kTurnRadices)>([&](auto choice) RLDECON_INLINE_LAMBDA {
      constexpr int kRadix = kTurnRadices[decltype(choice)::value];
      if (steps_.turn_radix == kRadix) this->template turn_by<kRadix>(first, count);
    });
  }

  template <int R>
  __attribute__((noinline)) void turn_by(int first, int count) {
    // Copies, because a vector store could alias the members.
    const Work work = work_;
    Element<L>* const line = line_;
    Lookahead<L> ahead = lookahead_;
    for (std::ptrdiff_t at = first; at != first + count; at += R) {
      Element<L> v[R];
      unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { v[q.value] = load(line + at + q.value); });
      if (work.down) butterfly<Direction::forward>(v);
      unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { work(at + q.value, v[q.value]); });
      if (work.up) butterfly<Direction::inverse>(v);
      if (work.up || Work::kLeavesLine) {
        unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { store(line + at + q.value, v[q.value]); });
      }
      ahead.advance();
    }
    lookahead_.catch_up_with(ahead);
  }

  const LineSteps& steps_;
  Element<L>* line_;
  Work work_;
  Lookahead<L> lookahead_;
};

/// Work that leaves the elements as they are, and in the line.
struct NoWork {
  static constexpr bool kLeavesLine = true;
  bool down;
  bool up;

  template <class Unused>
  RLDECON_KERNEL_INLINE void operator()(std::ptrdiff_t /*position*/, Unused& /*z*/) const {}
};

}  // namespace rldecon::kernels::cpu
