#pragma once

#include <memory>

#include "kernels/cpu/tasks.hpp"
#include "rldecon/options.hpp"
#include "src/device/compute_device.hpp"

namespace rldecon::cpu {

[[nodiscard]] bool processor_has(Simd simd);

/// Throws DeviceError if the processor lacks the instruction set.
const kernels::cpu::KernelSet& kernel_set_for(Simd simd);

/// `threads` is as in Options.
std::unique_ptr<ComputeDevice> make_device(const kernels::cpu::KernelSet& kernel_set, int threads);

}  // namespace rldecon::cpu
