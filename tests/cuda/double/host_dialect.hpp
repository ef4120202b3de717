#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>

// kernels/cuda/dialect.cuh for the host. Whatever else a kernel might use (atomics, shuffles,
// static shared memory) is missing on purpose: what the test double does not model must not
// compile.
#define RLDECON_DEVICE inline
#define RLDECON_UNROLL
#define RLDECON_KEEP_LOOP

// NOLINTBEGIN(readability-identifier-naming)
inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

inline int __float2int_rn(float value) { return static_cast<int>(std::lrint(value)); }
// NOLINTEND(readability-identifier-naming)

namespace cuda_double {

struct Launch {
  const void* function;
  dim3 grid;
  int threads;
  int shared_bytes;
  std::function<void()> thread_body;
};

/// `arguments` are searched for pointers to memory that the GPU cannot reach.
void launch(cudaStream_t stream, Launch kernel, std::span<const std::byte> arguments);

/// Runs a Thrust algorithm as its CUDA back end would: it allocates, and it waits.
void run_thrust(cudaStream_t stream, const std::function<void()>& algorithm);

void barrier(int line);

enum class Space { global, table, shared };

struct Range {
  std::uintptr_t begin = 0;
  std::size_t size = 0;

  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - begin < size; }
};

/// The running block's shared memory.
inline Range block_memory;
/// By Space, the last few ranges that an access can go to with no further check or count.
using TrustedRanges = Range[4];
inline TrustedRanges trusted[3];

bool check_access(Space space, std::uintptr_t address, std::size_t bytes, int line);

/// False if the access faults. A vector must be aligned to its size, as on a GPU.
template <Space Where, class T>
__attribute__((no_sanitize("address", "undefined"))) bool allowed(const T* pointer, int line) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  for (const Range& range : trusted[static_cast<int>(Where)]) {
    if (address >= range.begin && address - range.begin + sizeof(T) <= range.size &&
        address % sizeof(T) == 0) {
      return true;
    }
  }
  return check_access(Where, address, sizeof(T), line);
}

}  // namespace cuda_double

namespace rldecon::kernels {

template <class T>
T load(const T* global, int line = __builtin_LINE()) {
  return cuda_double::allowed<cuda_double::Space::global>(global, line) ? *global : T{};
}

template <class T>
void store(T* global, T value, int line = __builtin_LINE()) {
  if (cuda_double::allowed<cuda_double::Space::global>(global, line)) *global = value;
}

template <class T>
T load_table(const T* global, int line = __builtin_LINE()) {
  return cuda_double::allowed<cuda_double::Space::table>(global, line) ? *global : T{};
}

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(cuda_double::block_memory.begin);
}

template <class T>
T load_shared(const T* shared, int line = __builtin_LINE()) {
  return cuda_double::allowed<cuda_double::Space::shared>(shared, line) ? *shared : T{};
}

template <class T>
void store_shared(T* shared, T value, int line = __builtin_LINE()) {
  if (cuda_double::allowed<cuda_double::Space::shared>(shared, line)) *shared = value;
}

inline void barrier(int line = __builtin_LINE()) { cuda_double::barrier(line); }

}  // namespace rldecon::kernels

namespace rldecon::cuda {

template <class Kernel>
void kernel_entry(const Kernel& kernel) {
  kernel();
}

template <class Kernel>
void submit(cudaStream_t stream, dim3 grid, const Kernel& kernel, int threads, int shared_bytes) {
  constexpr std::size_t kMostArgumentBytes = 4096;
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= kMostArgumentBytes);
  std::span<const std::byte> arguments;
#if __has_builtin(__builtin_clear_padding)
  // Without this builtin, stale bytes in the padding could pass for pointers.
  Kernel clean = kernel;
  __builtin_clear_padding(&clean);
  arguments = std::as_bytes(std::span(&clean, 1));
#endif
  cuda_double::launch(stream,
                      {reinterpret_cast<const void*>(&kernel_entry<Kernel>), grid, threads,
                       shared_bytes, [kernel] { kernel_entry(kernel); }},
                      arguments);
}

}  // namespace rldecon::cuda
