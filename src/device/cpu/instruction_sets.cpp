#include "rldecon/error.hpp"
#include "rldecon/names.hpp"
#include "src/device/cpu/cpu_device.hpp"

namespace rldecon::cpu {

bool processor_has(Simd simd) {
#ifdef __x86_64__
  if (simd == Simd::avx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (simd == Simd::avx512) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return simd == Simd::automatic || simd == Simd::portable;
}

const kernels::cpu::KernelSet& kernel_set_for(Simd simd) {
  if (!processor_has(simd)) {
    throw DeviceError("this processor does not have " + to_string(simd) + ". Use --simd auto.");
  }
#ifdef __x86_64__
  const auto chosen = [simd](Simd candidate) {
    return simd == candidate || (simd == Simd::automatic && processor_has(candidate));
  };
  if (chosen(Simd::avx512)) return kernels::cpu::kAvx512Kernels;
  if (chosen(Simd::avx2)) return kernels::cpu::kAvx2Kernels;
#endif
  return kernels::cpu::kPortableKernels;
}

}  // namespace rldecon::cpu
