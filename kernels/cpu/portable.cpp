#include "kernels/cpu/kernel_set.hpp"

namespace rldecon::kernels::cpu {

// Every 64-bit ARM processor has NEON, so that is what these vectors are there.
#ifdef __ARM_NEON
constinit const KernelSet kPortableKernels = make_kernel_set<4>("neon");
#else
constinit const KernelSet kPortableKernels = make_kernel_set<4>("portable");
#endif

}  // namespace rldecon::kernels::cpu
