#include "kernels/cpu/kernel_set.hpp"

namespace rldecon::kernels::cpu {

constinit const KernelSet kAvx2Kernels = make_kernel_set<8>("avx2");

}  // namespace rldecon::kernels::cpu
