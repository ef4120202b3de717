#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon {

constexpr Index divide_rounding_up(Index count, Index divisor) {
  return (count + divisor - 1) / divisor;
}

/// The remainder from 0 to period - 1.
constexpr Index wrapped(Index i, Index period) { return (i % period + period) % period; }

/// Adds up in order, in double precision.
double sum_of(const auto& values) { return std::accumulate(values.begin(), values.end(), 0.0); }
double mean_of(const auto& values) { return sum_of(values) / static_cast<double>(values.size()); }

/// Up to `most` of `count` things, each from the middle of an equal share of them.
inline std::vector<Index> spread_over(Index count, Index most) {
  const Index shares = std::min(count, most);
  std::vector<Index> picked;
  for (Index i = 0; i < shares; ++i) picked.push_back((2 * i + 1) * count / (2 * shares));
  return picked;
}

}  // namespace rldecon
