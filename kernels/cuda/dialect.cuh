#pragma once

// The little of CUDA C++ that the kernels use, so that the test double can stand in for it.
//
// A kernel is a struct of arguments with
//   static constexpr int kThreads;         threads in a block
//   static constexpr int kResidentBlocks;  blocks that a multiprocessor must have registers for
//   static constexpr int kSharedBytes;     what shared_memory() points to, unless the launch says
//   RLDECON_DEVICE void operator()() const;
// It reaches memory through the functions below, which is where the test double checks and counts.
#ifdef __CUDACC__

#define RLDECON_DEVICE __device__ __forceinline__
#define RLDECON_UNROLL _Pragma("unroll")
#define RLDECON_KEEP_LOOP _Pragma("unroll 1")

namespace rldecon::kernels {

template <class T>
RLDECON_DEVICE T load(const T* global) {
  return *global;
}

template <class T>
RLDECON_DEVICE void store(T* global, T value) {
  *global = value;
}

/// For the few bytes that many warps read, and that therefore come from the L1 cache.
template <class T>
RLDECON_DEVICE T load_table(const T* global) {
  return *global;
}

template <class T>
RLDECON_DEVICE T* shared_memory() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

template <class T>
RLDECON_DEVICE T load_shared(const T* shared) {
  return *shared;
}

template <class T>
RLDECON_DEVICE void store_shared(T* shared, T value) {
  *shared = value;
}

RLDECON_DEVICE void barrier() { __syncthreads(); }

}  // namespace rldecon::kernels

#else
// A build that runs the kernels on the host puts its own definitions on the include path.
#include "host_dialect.hpp"
#endif
