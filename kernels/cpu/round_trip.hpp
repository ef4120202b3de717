#pragma once

#include <iterator>

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/lookahead.hpp"
#include "kernels/cpu/tasks.hpp"

// The transform of a line, as LineSteps describes it: down, the turn, and up.
namespace rldecon::kernels::cpu {

/// Runs `pass` on `count` elements, a whole number of its blocks.
template <int L, int R, Direction Way>
__attribute__((noinline)) void radix_pass(const Pass& pass, Element<L>* line, int count,
                                          Lookahead<L>& shared_lookahead) {
  Lookahead<L> lookahead = shared_lookahead;
  const std::ptrdiff_t span = pass.length / R;
  const int run = pass.run;
  for (Element<L>* block = line; block != line + count; block += R * span) {
    const Complex<float>* twiddles = pass.twiddles;
    int left_in_run = run;
    for (Element<L>* first = block; first != block + span; ++first) {
      Element<L> v[R];
      unrolled<R>([&](auto leg) RLDECON_INLINE_LAMBDA {
        constexpr int q = decltype(leg)::value;
        v[q] = load(first + q * span);
        if constexpr (q > 0 && Way == Direction::inverse) {
          v[q] = times_conjugate(v[q], twiddles[q - 1]);
        }
      });
      butterfly<Way>(v);
      unrolled<R>([&](auto leg) RLDECON_INLINE_LAMBDA {
        constexpr int q = decltype(leg)::value;
        if constexpr (q > 0 && Way == Direction::forward) v[q] = times(v[q], twiddles[q - 1]);
        store(first + q * span, v[q]);
      });
      lookahead.template advance<R>();
      if (--left_in_run == 0) {
        left_in_run = run;
        twiddles += R - 1;
      }
    }
  }
  shared_lookahead = lookahead;
}

template <int L, Direction Way>
void run_pass(const Pass& pass, Element<L>* line, int count, Lookahead<L>& lookahead) {
  unrolled<std::size(kPassRadices)>([&](auto choice) RLDECON_INLINE_LAMBDA {
    constexpr int kRadix = kPassRadices[decltype(choice)::value];
    if (pass.radix == kRadix) radix_pass<L, kRadix, Way>(pass, line, count, lookahead);
  });
}

/// One trip of a line. Work has `down` and `up`, which say whether to go that way, and is called
/// as work(position, element) for each element at the turn, which it may change.
template <int L, class Work>
class RoundTrip {
 public:
  RoundTrip(const LineSteps& steps, Element<L>* line, const Work& work,
            const Upcoming (&upcoming)[3], std::size_t tile_stride)
      : steps_(steps),
        line_(line),
        work_(work),
        lookahead_(upcoming, tile_stride,
                   static_cast<std::size_t>(steps.length) *
                       (1 + steps.pass_count * (int{work.down} + int{work.up}))) {}

  void run() { descend(0, 0, steps_.length); }

 private:
  /// Blocks up to this long stay in the first-level cache through all their remaining steps.
  static constexpr int kCachedElements = 400;

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are passes
  void descend(int level, int first, int count) {
    if (level == steps_.pass_count) return turn(first, count);
    const Pass& pass = steps_.passes[level];
    if (work_.down) run_pass<L, Direction::forward>(pass, line_ + first, count, lookahead_);
    const int part = count <= kCachedElements ? count : count / pass.radix;
    for (int start = first; start != first + count; start += part) descend(level + 1, start, part);
    if (work_.up) run_pass<L, Direction::inverse>(pass, line_ + first, count, lookahead_);
  }

  void turn(int first, int count) {
    unrolled<4>([&](auto exponent) RLDECON_INLINE_LAMBDA {
      constexpr int kRadix = 1 << decltype(exponent)::value;
      if (steps_.turn_radix == kRadix) this->template turn_by<kRadix>(first, count);
    });
  }

  template <int R>
  __attribute__((noinline)) void turn_by(int first, int count) {
    // Copies, because a vector store could alias the members.
    const Work work = work_;
    Lookahead<L> lookahead = lookahead_;
    Element<L>* const line = line_;
    for (std::ptrdiff_t at = first; at != first + count; at += R) {
      Element<L> v[R];
      unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { v[q.value] = load(line + at + q.value); });
      if (work.down) butterfly<Direction::forward>(v);
      unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { work(at + q.value, v[q.value]); });
      if (work.up) butterfly<Direction::inverse>(v);
      unrolled<R>([&](auto q) RLDECON_INLINE_LAMBDA { store(line + at + q.value, v[q.value]); });
      lookahead.template advance<R>();
    }
    lookahead_ = lookahead;
  }

  const LineSteps& steps_;
  Element<L>* line_;
  Work work_;
  Lookahead<L> lookahead_;
};

}  // namespace rldecon::kernels::cpu
