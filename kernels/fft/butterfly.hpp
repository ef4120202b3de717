#pragma once

#include <utility>

#include "kernels/portable.hpp"

// Small discrete Fourier transforms held in registers. T is float in a CUDA thread, and a vector
// with one line of the transform in each lane on the CPU.
namespace rldecon::kernels {

template <class T>
struct Complex {
  T re;
  T im;
};

template <class T>
RLDECON_KERNEL_INLINE Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class T>
RLDECON_KERNEL_INLINE Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}

/// a * b, where b may be a scalar for all of a's lanes.
template <class T, class U>
RLDECON_KERNEL_INLINE Complex<T> times(Complex<T> a, Complex<U> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class T, class U>
RLDECON_KERNEL_INLINE Complex<T> times_conjugate(Complex<T> a, Complex<U> b) {
  return {a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im};
}

/// The sign of the exponent. Neither direction is normalised.
enum class Direction { forward = -1, inverse = 1 };

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

template <class Body, int... Index>
RLDECON_KERNEL_INLINE void for_each_constant(Body& body,
                                             std::integer_sequence<int, Index...> /*all*/) {
  (body(Constant<Index>{}), ...);
}

/// Calls body(Constant<0>{}) to body(Constant<Count - 1>{}), so that arrays stay in registers.
template <int Count, class Body>
RLDECON_KERNEL_INLINE void unrolled(Body&& body) {
  for_each_constant(body, std::make_integer_sequence<int, Count>{});
}

// A lambda's counterpart of RLDECON_KERNEL_INLINE, written after its parameters.
#ifdef __CUDACC__
#define RLDECON_INLINE_LAMBDA
#else
#define RLDECON_INLINE_LAMBDA __attribute__((always_inline))
#endif

namespace detail {

/// exp(2 pi i numerator / denominator) by its series, since std::cos is not constexpr.
RLDECON_KERNEL_INLINE constexpr Complex<double> unit_root(int numerator, int denominator) {
  constexpr int kTerms = 48;  // (2 pi)^48 / 48! is below double precision
  const double angle = 6.283185307179586477 * (numerator % denominator) / denominator;
  Complex<double> total{0, 0};
  Complex<double> term{1, 0};
  for (int k = 1; k <= kTerms; ++k) {
    total = {total.re + term.re, total.im + term.im};
    term = {-term.im * angle / k, term.re * angle / k};
  }
  return total;
}

/// a * exp(+-2 pi i K / N), without multiplying where that is a quarter turn.
template <int K, int N, Direction Way, class T>
RLDECON_KERNEL_INLINE Complex<T> rotated(Complex<T> a) {
  constexpr int kTurn = (Way == Direction::inverse ? K : N - K % N) % N;
  if constexpr (kTurn == 0) {
    return a;
  } else if constexpr (4 * kTurn == N) {
    return {-a.im, a.re};
  } else if constexpr (2 * kTurn == N) {
    return {-a.re, -a.im};
  } else if constexpr (4 * kTurn == 3 * N) {
    return {a.im, -a.re};
  } else {
    constexpr auto kCos = static_cast<float>(unit_root(kTurn, N).re);
    constexpr auto kTan = static_cast<float>(unit_root(kTurn, N).im / unit_root(kTurn, N).re);
    // With the cosine factored out, the product fuses into the additions that follow.
    return {kCos * (a.re - kTan * a.im), kCos * (a.im + kTan * a.re)};
  }
}

/// Outputs k and N - k share their cosine and sine sums.
template <int N, Direction Way, class T>
RLDECON_KERNEL_INLINE void odd_prime_butterfly(Complex<T> (&v)[N]) {
  constexpr int kPairs = N / 2;
  const Complex<T> first = v[0];
  Complex<T> sums[kPairs];
  Complex<T> differences[kPairs];
  unrolled<kPairs>([&](auto pair) RLDECON_INLINE_LAMBDA {
    constexpr int j = decltype(pair)::value;
    sums[j] = v[j + 1] + v[N - 1 - j];
    differences[j] = v[j + 1] - v[N - 1 - j];
    v[0] = v[0] + sums[j];
  });
  unrolled<kPairs>([&](auto output) RLDECON_INLINE_LAMBDA {
    constexpr int k = decltype(output)::value + 1;
    Complex<T> even = first;
    Complex<T> odd{T{}, T{}};
    unrolled<kPairs>([&](auto pair) RLDECON_INLINE_LAMBDA {
      constexpr int j = decltype(pair)::value;
      constexpr auto kCos = static_cast<float>(unit_root(k * (j + 1), N).re);
      constexpr auto kSin = static_cast<float>(unit_root(k * (j + 1), N).im);
      even = even + Complex<T>{kCos * sums[j].re, kCos * sums[j].im};
      const Complex<T> term{kSin * differences[j].re, kSin * differences[j].im};
      odd = j == 0 ? term : odd + term;
    });
    odd = rotated<1, 4, Way>(odd);
    v[k] = even + odd;
    v[N - k] = even - odd;
  });
}

/// The first factor to split a butterfly by, or N itself if it is prime.
RLDECON_KERNEL_INLINE constexpr int first_factor(int n) {
  if (n > 8 && n % 4 == 0) return 4;
  int factor = 2;
  while (n % factor != 0) ++factor;
  return factor;
}

}  // namespace detail

/// If only this many of a butterfly's first inputs are not zero, its first stage has nothing to do.
template <int N>
inline constexpr int kLeadingLegs = N / detail::first_factor(N);

/// The N-point transform of get(Constant<j>), handed to put(Constant<k>, value). All inputs are got
/// before any output is put, each as late and as early as it can be, which saves registers.
/// Only the first `Inputs` are got. The others count as zero, and are not added where that can be
/// helped.
template <Direction Way, int N, class T, int Inputs = N, class Get, class Put>
RLDECON_KERNEL_INLINE void streamed_butterfly(Get&& get, Put&& put) {
  constexpr int P = N > 1 ? detail::first_factor(N) : 1;
  constexpr int Q = N / P;
  if constexpr (Inputs == 1) {
    const Complex<T> only = get(Constant<0>{});
    unrolled<N>([&](auto k) RLDECON_INLINE_LAMBDA { put(k, only); });
  } else if constexpr (Q == 1) {
    Complex<T> v[N] = {};
    unrolled<Inputs>([&](auto j) RLDECON_INLINE_LAMBDA { v[decltype(j)::value] = get(j); });
    if constexpr (N == 2) {
      put(Constant<0>{}, v[0] + v[1]);
      put(Constant<1>{}, v[0] - v[1]);
    } else {
      detail::odd_prime_butterfly<N, Way>(v);
      unrolled<N>([&](auto k) RLDECON_INLINE_LAMBDA { put(k, v[decltype(k)::value]); });
    }
  } else {
    // Cooley and Tukey: Q transforms of P points, twiddles, then P transforms of Q points.
    Complex<T> halfway[P][Q];
    constexpr int kColumns = Inputs < Q ? Inputs : Q;
    unrolled<kColumns>([&](auto column) RLDECON_INLINE_LAMBDA {
      constexpr int q = decltype(column)::value;
      streamed_butterfly<Way, P, T, (Inputs - q + Q - 1) / Q>(
          [&](auto p) RLDECON_INLINE_LAMBDA { return get(Constant<decltype(p)::value * Q + q>{}); },
          [&](auto p, Complex<T> value)
              RLDECON_INLINE_LAMBDA { halfway[decltype(p)::value][q] = value; });
    });
    unrolled<P>([&](auto row) RLDECON_INLINE_LAMBDA {
      constexpr int p = decltype(row)::value;
      streamed_butterfly<Way, Q, T, kColumns>(
          [&](auto q) RLDECON_INLINE_LAMBDA {
            return detail::rotated<p* decltype(q)::value, N, Way>(halfway[p][decltype(q)::value]);
          },
          [&](auto q, Complex<T> value)
              RLDECON_INLINE_LAMBDA { put(Constant<decltype(q)::value * P + p>{}, value); });
    });
  }
}

/// Replaces v with its N-point transform, in natural order.
template <Direction Way, int N, class T>
RLDECON_KERNEL_INLINE void butterfly(Complex<T> (&v)[N]) {
  streamed_butterfly<Way, N, T>([&](auto j) RLDECON_INLINE_LAMBDA { return v[decltype(j)::value]; },
                                [&](auto k, Complex<T> value)
                                    RLDECON_INLINE_LAMBDA { v[decltype(k)::value] = value; });
}

}  // namespace rldecon::kernels
