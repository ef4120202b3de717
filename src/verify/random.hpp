#pragma once

#include <cstdint>
#include <initializer_list>

// Random numbers that are the same on every machine. The standard distributions, and the last bit
// of exp and log, differ between libraries, so this uses only operations that IEEE 754 rounds
// exactly.
namespace rldecon::verify {

double portable_exp(double x);
/// `x` must be positive.
double portable_log(double x);

/// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  /// Each different `name` gives a different stream. A name might be a seed, a purpose and a plane.
  Random(std::initializer_list<std::uint64_t> name);

  std::uint64_t bits();
  /// Returns a number in [low, high).
  double uniform(double low = 0, double high = 1);
  /// Returns an integer in [0, count).
  std::int64_t below(std::int64_t count);
  double normal();
  double poisson(double mean);

 private:
  std::uint64_t state_ = 0;
};

}  // namespace rldecon::verify
