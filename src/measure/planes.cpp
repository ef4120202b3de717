#include "src/measure/planes.hpp"

#include <cmath>
#include <numeric>

namespace rldecon::measure {

Stack binned(StackView image, Index bin) {
  Stack sums({1, image.shape.height / bin, image.shape.width / bin});
  std::vector<float> totals;
  std::vector<float> counts;
  for (Index row = 0; row < sums.shape().height; ++row) {
    // Adding up column by column first lets the loop vectorise.
    totals.assign(image.shape.width, 0);
    counts.assign(image.shape.width, 0);
    for (Index y = row * bin; y < (row + 1) * bin; ++y) {
      for (Index x = 0; x < image.shape.width; ++x) {
        const float value = image(0, y, x);
        totals[x] += std::isnan(value) ? 0.0F : value;
        counts[x] += std::isnan(value) ? 0.0F : 1.0F;
      }
    }
    for (Index column = 0; column < sums.shape().width; ++column) {
      const auto sum = [&](const std::vector<float>& line) {
        return std::accumulate(&line[column * bin], &line[column * bin] + bin, 0.0);
      };
      sums.mutable_view()(0, row, column) =
          static_cast<float>(sum(totals) / sum(counts) * real(bin * bin));
    }
  }
  return sums;
}

}  // namespace rldecon::measure
