#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <mutex>
#include <string>

#include "tests/cuda/double/control.hpp"
#include "tests/cuda/double/host_dialect.hpp"

// What the parts of the test double share. Everything here is used under the lock of a Call.
namespace cuda_double {

struct Machine {
  Settings settings = default_settings();
  Counters counters;
  std::int64_t open_handles = 0;
  std::string violation;
  /// Once a kernel has faulted, every later call returns this.
  cudaError_t sticky = cudaSuccess;
  float clock = 0;

  [[nodiscard]] bool computes() const { return settings.block_sampling == 1; }
};

Machine& machine();

/// Held for the length of an API call, so calls from different threads take turns.
class Call {
 public:
  Call();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

// machine.cpp
int current_gpu();
/// Returns `status`, and keeps it for cudaGetLastError if it is one.
cudaError_t report(cudaError_t status);
/// The same for a broken rule, which violation() then names.
cudaError_t refuse(cudaError_t status, const std::string& rule);
/// Something went wrong on the GPU. The host hears of it at its next call.
void fault(cudaError_t status, const std::string& what);
int shared_memory_limit();

// memory.cpp
/// The allocation on `gpu` that holds `pointer`, or an empty range.
Range device_range(const void* pointer, int gpu);
bool on_gpu(const void* pointer, std::size_t bytes, int gpu);
/// Whether `pointer` is in memory of the host or of another GPU.
bool out_of_reach(const void* pointer, int gpu);
/// Counts an allocation, and says whether the current GPU has room for it.
bool admit_allocation(std::size_t bytes);
/// Makes a GPU's memory accessible, which it is only while that GPU works.
void open_gpu(int gpu);
void close_gpus();
/// Fills with bytes that read as NaN.
void spoil(void* memory, std::size_t bytes);

// streams.cpp
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
void finish_all_streams();
void drop_queued_work();

}  // namespace cuda_double
