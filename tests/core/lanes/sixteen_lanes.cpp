#include "tests/core/lanes/sixteen_lanes.hpp"

#include "kernels/cpu/kernel_set.hpp"

namespace rldecon::test {

const kernels::cpu::KernelSet& sixteen_lane_kernels() {
  static constexpr kernels::cpu::KernelSet kSet = kernels::cpu::make_kernel_set<16>("sixteen");
  return kSet;
}

}  // namespace rldecon::test
