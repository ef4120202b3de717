#pragma once

#include <cstdint>
#include <initializer_list>

// Randomness that is the same everywhere. The standard's distributions, and the last bit of exp and
// log, differ between libraries; this uses only operations that IEEE 754 rounds exactly.
namespace rldecon::verify {

double portable_exp(double x);
/// For positive x.
double portable_log(double x);

/// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  /// Each list of numbers names a stream of its own: a seed, a purpose and a plane, say.
  Random(std::initializer_list<std::uint64_t> name);

  std::uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0, double high = 1);
  /// In [0, count).
  std::int64_t below(std::int64_t count);
  double normal();
  double poisson(double mean);

 private:
  std::uint64_t state_ = 0;
};

}  // namespace rldecon::verify
