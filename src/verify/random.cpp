#include "src/verify/random.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace rldecon::verify {
namespace {

/// With this many terms, the series for exp and log are within 1e-12, far under float32's rounding.
constexpr int kSeriesTerms = 12;
/// Above this mean, a Poisson sample is drawn from a normal distribution with a correction for
/// skew. That is as good as counting arrivals, and quicker.
constexpr double kLargestCountedMean = 30;

}  // namespace

double portable_exp(double x) {
  const double doublings = std::round(x / std::numbers::ln2);
  const double rest = x - doublings * std::numbers::ln2;
  double series = 1;
  for (int term = kSeriesTerms; term > 0; --term) series = 1 + series * (rest * (1.0 / term));
  return std::ldexp(series, static_cast<int>(doublings));
}

double portable_log(double x) {
  int exponent = 0;
  const double mantissa = std::frexp(x, &exponent);
  const double t = (mantissa - 1) / (mantissa + 1);  // log(mantissa) = 2 atanh(t)
  double series = 0;
  for (int term = kSeriesTerms; term >= 0; --term) series = series * t * t + 1.0 / (2 * term + 1);
  return 2 * t * series + exponent * std::numbers::ln2;
}

Random::Random(std::initializer_list<std::uint64_t> name) {
  for (const std::uint64_t part : name) {
    state_ ^= part;
    state_ = bits();
  }
}

std::uint64_t Random::bits() {
  state_ += 0x9E3779B97F4A7C15U;
  std::uint64_t mixed = (state_ ^ (state_ >> 30U)) * 0xBF58476D1CE4E5B9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
  return mixed ^ (mixed >> 31U);
}

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11U) * 0x1p-53);
}

std::int64_t Random::below(std::int64_t count) {
  return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
}

// Marsaglia's polar method.
double Random::normal() {
  while (true) {
    const double u = uniform(-1, 1);
    const double v = uniform(-1, 1);
    const double square = u * u + v * v;
    if (square > 0 && square < 1) return u * std::sqrt(-2 * portable_log(square) / square);
  }
}

double Random::poisson(double mean) {
  if (mean <= 0) return 0;
  if (mean > kLargestCountedMean) {
    const double z = normal();
    const double skew = (z * z - 1) / 6;  // the first term of the Cornish-Fisher expansion
    return std::max(0.0, std::round(mean + z * std::sqrt(mean) + skew));
  }
  const double threshold = portable_exp(-mean);
  int arrivals = 0;
  double product = uniform();
  for (; product > threshold; ++arrivals) product *= uniform();
  return arrivals;
}

}  // namespace rldecon::verify
