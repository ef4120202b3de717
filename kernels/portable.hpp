#pragma once

// Marks code that both the CPU and a CUDA kernel run. It is always inlined: the CPU kernels are
// compiled once for each instruction set, and the linker must never pick one set's copy of a
// function for another's caller.
#ifdef __CUDACC__
#define RLDECON_KERNEL_INLINE __host__ __device__ __forceinline__
#else
#define RLDECON_KERNEL_INLINE inline __attribute__((always_inline))
#endif

namespace rldecon::kernels {

/// max(value, lowest) for scalars and vectors alike. A NaN value stays NaN.
template <class T>
RLDECON_KERNEL_INLINE T at_least(T value, T lowest) {
  return value < lowest ? lowest : value;
}

template <class T>
RLDECON_KERNEL_INLINE T at_most(T value, T highest) {
  return highest < value ? highest : value;
}

}  // namespace rldecon::kernels
