#pragma once

#include "rldecon/stack.hpp"

namespace rldecon {

constexpr Index divide_rounding_up(Index count, Index divisor) {
  return (count + divisor - 1) / divisor;
}

}  // namespace rldecon
