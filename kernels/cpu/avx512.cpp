#include "kernels/cpu/kernel_set.hpp"

namespace rldecon::kernels::cpu {

constinit const KernelSet kAvx512Kernels = make_kernel_set<16>("avx512");

}  // namespace rldecon::kernels::cpu
