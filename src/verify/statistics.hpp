#pragma once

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

}  // namespace rldecon::verify
