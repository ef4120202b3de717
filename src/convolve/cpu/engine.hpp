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

// The cost model, which chooses between views and the full grid from their sizes alone. It knows
// nothing of the machine or of how many frames there are, because a frame's bits must not depend on
// its batch.

/// How many frames are worth their memory: enough that they, and not the kernels, are most of what
/// an iteration moves.
int useful_batch(const Workload& workload);

/// About the nanoseconds that an iteration takes for each frame, on two cores. For views it is the
/// geometric mean of one frame alone and of a useful batch.
double iteration_cost(const Workload& workload);

}  // namespace rldecon::cpu
