#pragma once

#include "src/convolve/convolver.hpp"
#include "src/device/cpu/cpu_device.hpp"

namespace rldecon::cpu {

/// The memory that `workload` takes, the solver's share included.
std::size_t least_bytes(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                        int threads);

/// Throws OutOfMemory with the bytes that the whole workload needs.
Engine make_engine(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                   int threads);

}  // namespace rldecon::cpu
