#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

namespace rldecon::verify {

struct Summary {
  std::size_t count = 0;
  double median = 0;
  double mean = 0;
  /// The sample standard deviation; 0 for fewer than two values.
  double deviation = 0;
  double minimum = 0;
  double maximum = 0;
};

/// Returns all zeros if there are no values.
Summary summarize(std::vector<double> values);

/// The wall-clock time that work() takes.
template <class Work>
double seconds_taken(Work&& work) {
  const auto begun = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
}

/// The most memory that this process has had resident so far; 0 without /proc.
std::size_t peak_resident_bytes();

}  // namespace rldecon::verify
