#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "src/base/arithmetic.hpp"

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
inline Summary summarize(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {.count = count,
          .median = (values[(count - 1) / 2] + values[count / 2]) / 2,
          .mean = mean,
          .deviation = count > 1 ? std::sqrt(squares / static_cast<double>(count - 1)) : 0,
          .minimum = values.front(),
          .maximum = values.back()};
}

}  // namespace rldecon::verify
