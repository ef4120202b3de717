#pragma once

#include "rldecon/stack.hpp"

namespace rldecon {

constexpr Index divide_rounding_up(Index count, Index divisor) {
  return (count + divisor - 1) / divisor;
}

/// The remainder from 0 to period - 1.
constexpr Index wrapped(Index i, Index period) { return (i % period + period) % period; }

}  // namespace rldecon
