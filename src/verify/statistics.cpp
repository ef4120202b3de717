#include "src/verify/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rldecon::verify {

Summary summarize(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(count);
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
