#pragma once

#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/tasks.hpp"

// Between a band's tiles and its line. The tiles hold bins 0 to W/2 of two sets of real rows, A and
// B. The line holds Z = A + iB at all W bins, and in reverse: bin k is at -k. That makes the way
// down the inverse transform of a row and the way up the forward one, so rows and columns share
// their passes, and it is the volume whose columns are scrambled.
namespace rldecon::kernels::cpu {

/// Calls visit(tile, at, mirrored) for each strip, where at(j) and mirrored(j) point to the line's
/// elements k and -k for the bin k in lane j. Lanes past the last bin get `spare`.
template <int L, class Visit>
RLDECON_KERNEL_INLINE void for_each_tile(const BandTiles& band, Element<L>* spare, Visit&& visit) {
  Element<L>* const line = elements<L>(band.line);
  const int width = band.steps.length;
  const int bins = width / 2 + 1;
  const std::size_t stride = band.strip_stride;
  float* const tiles = band.tiles;
  for (int first = 0; first < bins; first += L) {
    Element<L>* tile = elements<L>(tiles + first / L * stride);
    if (first > 0 && first + L <= bins) {
      Element<L>* at = line + first;
      Element<L>* mirrored = line + (width - first);
      visit(
          tile, [=](int j) RLDECON_INLINE_LAMBDA { return at + j; },
          [=](int j) RLDECON_INLINE_LAMBDA { return mirrored - j; });
    } else {
      Element<L>* at[L];
      Element<L>* mirrored[L];
      for (int j = 0, k = first; j < L; ++j, ++k) {
        at[j] = k < bins ? line + k : spare;
        mirrored[j] = k < bins && k > 0 ? line + (width - k) : at[j];
      }
      visit(
          tile, [&](int j) RLDECON_INLINE_LAMBDA { return at[j]; },
          [&](int j) RLDECON_INLINE_LAMBDA { return mirrored[j]; });
    }
  }
}

/// Z[k] = A[k] + i B[k], and Z[-k] = conj(A[k]) + i conj(B[k]).
template <int L>
__attribute__((noinline)) void tiles_to_line(const BandTiles& band) {
  const auto combine = [](const Element<L>* a, auto at, auto mirrored) RLDECON_INLINE_LAMBDA {
    const Element<L>* b = a + L;
    transpose<L>([=](int i) RLDECON_INLINE_LAMBDA { return a[i].re - b[i].im; },
                 [=](int j, Vector<L> v) RLDECON_INLINE_LAMBDA { mirrored(j)->re = v; });
    transpose<L>([=](int i) RLDECON_INLINE_LAMBDA { return b[i].re + a[i].im; },
                 [=](int j, Vector<L> v) RLDECON_INLINE_LAMBDA { mirrored(j)->im = v; });
    transpose<L>([=](int i) RLDECON_INLINE_LAMBDA { return a[i].re + b[i].im; },
                 [=](int j, Vector<L> v) RLDECON_INLINE_LAMBDA { at(j)->re = v; });
    transpose<L>([=](int i) RLDECON_INLINE_LAMBDA { return b[i].re - a[i].im; },
                 [=](int j, Vector<L> v) RLDECON_INLINE_LAMBDA { at(j)->im = v; });
  };
  Element<L> unwanted;
  for_each_tile<L>(band, &unwanted, combine);
}

/// 2 A[k] = Z[k] + conj(Z[-k]), and 2 B[k] = (Z[k] - conj(Z[-k])) / i.
template <int L>
__attribute__((noinline)) void line_to_tiles(const BandTiles& band) {
  const auto separate = [](Element<L>* a, auto at, auto mirrored) RLDECON_INLINE_LAMBDA {
    Element<L>* b = a + L;
    transpose<L>([=](int j) RLDECON_INLINE_LAMBDA { return mirrored(j)->re + at(j)->re; },
                 [=](int i, Vector<L> v) RLDECON_INLINE_LAMBDA { a[i].re = v; });
    transpose<L>([=](int j) RLDECON_INLINE_LAMBDA { return mirrored(j)->im - at(j)->im; },
                 [=](int i, Vector<L> v) RLDECON_INLINE_LAMBDA { a[i].im = v; });
    transpose<L>([=](int j) RLDECON_INLINE_LAMBDA { return mirrored(j)->im + at(j)->im; },
                 [=](int i, Vector<L> v) RLDECON_INLINE_LAMBDA { b[i].re = v; });
    transpose<L>([=](int j) RLDECON_INLINE_LAMBDA { return at(j)->re - mirrored(j)->re; },
                 [=](int i, Vector<L> v) RLDECON_INLINE_LAMBDA { b[i].im = v; });
  };
  Element<L> zero = zero_element<L>();
  for_each_tile<L>(band, &zero, separate);
}

}  // namespace rldecon::kernels::cpu
