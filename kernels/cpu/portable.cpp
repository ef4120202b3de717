#include "kernels/cpu/kernel_set.hpp"

namespace rldecon::kernels::cpu {

constinit const KernelSet kPortableKernels = make_kernel_set<4>("portable");

}  // namespace rldecon::kernels::cpu
