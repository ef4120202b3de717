#pragma once

#include "kernels/cpu/tasks.hpp"

namespace rldecon::test {

__attribute__((visibility("default"))) const kernels::cpu::KernelSet& sixteen_lane_kernels();

}  // namespace rldecon::test
