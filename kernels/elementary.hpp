#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/portable.hpp"

// The logarithm and the exponential to float precision, for a float or a vector of floats. The C
// library's do not vectorise.
namespace rldecon::kernels {
namespace detail {

constexpr int kMantissaBits = 23;
constexpr float kLogOfTwo = 0.69314718F;
/// 1.5 * 2^23. Adding it rounds a float to a whole number, which then lies in the sum's low bits.
constexpr float kRounder = 12582912.0F;
constexpr std::int32_t kRounderBits = 0x4B400000;

/// A comparison of vectors gives a vector of as many integers.
template <class T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, std::int32_t, decltype(T{} < T{})>;

template <class To, class From>
RLDECON_KERNEL_INLINE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// A normal x above 0, as exp(log_scale) * mantissa.
template <class T>
struct Split {
  T log_scale;
  /// From sqrt(1/2) to sqrt(2).
  T mantissa;
};

template <class T>
RLDECON_KERNEL_INLINE Split<T> split(T x) {
  constexpr std::int32_t kRootHalfBits = 0x3F3504F3;
  const auto bits = same_bits<BitsOf<T> >(x);
  const auto exponent = (bits - kRootHalfBits) >> kMantissaBits;
  return {kLogOfTwo * (same_bits<T>(exponent + kRounderBits) - kRounder),
          same_bits<T>(bits - (exponent << kMantissaBits))};
}

}  // namespace detail

/// For a normal x above 0.
template <class T>
[[nodiscard]] RLDECON_KERNEL_INLINE T plain_log(T x) {
  const auto [log_scale, m] = detail::split(x);
  // log(m) = 2 atanh(s), whose next term is below 1e-9.
  const T s = (m - 1) / (m + 1);
  const T s2 = s * s;
  const T series = 1 + s2 * (1.0F / 3 + s2 * (1.0F / 5 + s2 * (1.0F / 7 + s2 * (1.0F / 9))));
  return log_scale + 2 * s * series;
}

/// Good enough for the length of a step: within 2e-6 of its own size, without a division. A GPU
/// takes two instructions, and may be off by 4e-7.
template <class T>
[[nodiscard]] RLDECON_KERNEL_INLINE T rough_log(T x) {
#ifdef __CUDA_ARCH__
  return __logf(x);
#else
  const auto [log_scale, m] = detail::split(x);
  // The minimax polynomial for log(1 + f) / f.
  const T f = m - 1;
  const T tail = -0.24919062F + f * (0.20449121F + f * (-0.18587615F + f * 0.11949446F));
  return log_scale + f * (1 + f * (-0.50000849F + f * (0.33319221F + f * tail)));
#endif
}

/// A GPU's exact division is a call, for which the fused kernels have no registers.
template <class T>
[[nodiscard]] RLDECON_KERNEL_INLINE T rough_quotient(T a, T b) {
#ifdef __CUDA_ARCH__
  return __fdividef(a, b);
#else
  return a / b;
#endif
}

/// For an x from -10 to 10. Further out, it loses digits.
template <class T>
[[nodiscard]] RLDECON_KERNEL_INLINE T plain_exp(T x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  using namespace detail;  // NOLINT(google-build-using-namespace)
  // exp(x) = 2^k * exp(r) with |r| up to 0.35, where the series' next term is 1.2e-7.
  const T rounded = x * (1 / kLogOfTwo) + kRounder;
  const T r = x - (rounded - kRounder) * kLogOfTwo;
  const T tail = 1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720)));
  const T series = 1 + r * (1 + r * (0.5F + r * tail));
  const auto k = same_bits<BitsOf<T> >(rounded) - kRounderBits;
  return same_bits<T>(same_bits<BitsOf<T> >(series) + (k << kMantissaBits));
#endif
}

}  // namespace rldecon::kernels
