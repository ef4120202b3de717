#pragma once

#include <iterator>

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/lookahead.hpp"
#include "kernels/cpu/tasks.hpp"

namespace rldecon::kernels::cpu {

/// Butterflies whose legs are `span` apart, in `rows` rows of `columns` neighbours.
struct ButterflyGrid {
  std::ptrdiff_t span;
  std::ptrdiff_t rows;
  std::ptrdiff_t columns;
  std::ptrdiff_t row_stride;
  const Complex<float>* twiddles;
  std::ptrdiff_t twiddle_row_stride;
  std::ptrdiff_t twiddle_column_stride;
};

/// Going forward, only the first `Legs` inputs are read and the rest count as zero. Going back,
/// only that many outputs are written.
template <int L, int R, int Legs, Direction Way>
__attribute__((noinline)) void run_butterflies(const ButterflyGrid& shared_grid, Element<L>* line,
                                               Lookahead<L>& lookahead) {
  constexpr bool kForward = Way == Direction::forward;
  constexpr int kButterfliesAhead = 3;
  const ButterflyGrid grid = shared_grid;
  Lookahead<L> ahead = lookahead;
  for (std::ptrdiff_t row = 0; row != grid.rows; ++row) {
    const Complex<float>* twiddles = grid.twiddles + row * grid.twiddle_row_stride;
    Element<L>* first = line + row * grid.row_stride;
    for (Element<L>* const end = first + grid.columns; first != end; ++first) {
      // NOLINTNEXTLINE(bugprone-branch-clone): the two are equal unless the pass is narrow
      streamed_butterfly<Way, R, Vector<L>, kForward ? Legs : R>(
          [&](auto leg) RLDECON_INLINE_LAMBDA {
            constexpr int q = decltype(leg)::value;
            const Element<L> input = load(first + q * grid.span);
            fetch_near<L>(first + q * grid.span, kButterfliesAhead);
            if constexpr (!kForward && q > 0) return times_conjugate(input, twiddles[q - 1]);
            return input;
          },
          [&](auto leg, Element<L> output) RLDECON_INLINE_LAMBDA {
            constexpr int q = decltype(leg)::value;
            if constexpr (kForward && q > 0) output = times(output, twiddles[q - 1]);
            if constexpr (kForward || q < Legs) store(first + q * grid.span, output);
          });
      ahead.advance();
      twiddles += grid.twiddle_column_stride;
    }
  }
  lookahead.catch_up_with(ahead);
}

/// The commonest last pass, radix 8 on blocks of 32. With its twiddles known to the compiler, a
/// third of them vanish and the rest need no registers.
template <int L, Direction Way>
__attribute__((noinline)) void run_blocks_of_32(Element<L>* line, int count,
                                                Lookahead<L>& lookahead) {
  constexpr int kRadix = 8;
  constexpr int kSpan = 4;
  constexpr int kLength = kRadix * kSpan;
  Lookahead<L> ahead = lookahead;
  for (Element<L>* block = line; block != line + count; block += kLength) {
    unrolled<kSpan>([&](auto column) RLDECON_INLINE_LAMBDA {
      constexpr int j = decltype(column)::value;
      streamed_butterfly<Way, kRadix, Vector<L>>(
          [&](auto leg) RLDECON_INLINE_LAMBDA {
            constexpr int q = decltype(leg)::value;
            constexpr int kTwiddle = Way == Direction::inverse ? j * q : 0;
            return detail::rotated<kTwiddle, kLength, Way>(load(block + q * kSpan + j));
          },
          [&](auto leg, Element<L> output) RLDECON_INLINE_LAMBDA {
            constexpr int q = decltype(leg)::value;
            constexpr int kTwiddle = Way == Direction::forward ? j * q : 0;
            store(block + q * kSpan + j, detail::rotated<kTwiddle, kLength, Way>(output));
          });
      ahead.advance();
    });
  }
  lookahead.catch_up_with(ahead);
}

/// A support leaves most of a column zero going down and unwanted coming up. If the rest lies in
/// this many legs of the first pass, that pass touches no others.
constexpr int kNarrowLegs = 2;
constexpr int kLeastNarrowRadix = 5;

/// Runs `pass` on `count` elements, a whole number of its blocks.
template <int L, Direction Way>
void run_pass(const Pass& pass, bool narrow, Element<L>* line, int count, Lookahead<L>& lookahead) {
  if (pass.radix == 8 && pass.length == 32 && pass.run == 1 && !narrow) {
    return run_blocks_of_32<L, Way>(line, count, lookahead);
  }
  unrolled<std::size(kPassRadices)>([&](auto choice) RLDECON_INLINE_LAMBDA {
    constexpr int R = kPassRadices[decltype(choice)::value];
    if (pass.radix != R) return;
    const int span = pass.length / R;
    const auto run = R >= kLeastNarrowRadix && narrow
                         ? run_butterflies<L, R, (R >= kLeastNarrowRadix ? kNarrowLegs : R), Way>
                         : run_butterflies<L, R, R, Way>;
    if (pass.run == 1) {
      run({span, count / pass.length, span, pass.length, pass.twiddles, 0, R - 1}, line, lookahead);
      return;
    }
    for (int block = 0; block != count; block += pass.length) {
      run({span, span / pass.run, pass.run, pass.run, pass.twiddles, R - 1, 0}, line + block,
          lookahead);
    }
  });
}

}  // namespace rldecon::kernels::cpu
