#pragma once

#include <cstddef>
#include <memory>

#include "kernels/cpu/tasks.hpp"
#include "rldecon/options.hpp"
#include "src/device/compute_device.hpp"

namespace rldecon::cpu {

[[nodiscard]] bool processor_has(Simd simd);

/// Throws DeviceError if the processor lacks the instruction set.
const kernels::cpu::KernelSet& kernel_set_for(Simd simd);

/// The memory that `workload` takes, the solver's share included.
std::size_t least_bytes(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                        int threads);

/// Throws OutOfMemory with the bytes that the whole workload needs.
std::unique_ptr<Engine> make_engine(const Workload& workload,
                                    const kernels::cpu::KernelSet& kernel_set, int threads);

}  // namespace rldecon::cpu
