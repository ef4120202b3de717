#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "rldecon/stack.hpp"
#include "src/device/cuda/backend.hpp"

// CUDA's status codes as exceptions, and its handles as owners.
namespace rldecon::cuda {

/// Throws DeviceError unless `status` is success. `action` completes "CUDA failed while ...".
void check(cudaError_t status, std::string_view action);

/// Destructors cannot report failure, and a GPU that has failed says so at the next call anyway.
template <auto Destroy>
struct HandleDeleter {
  template <class Handle>
  void operator()(Handle handle) const {
    if (Destroy(handle) != cudaSuccess) cudaGetLastError();
  }
};

template <class Handle, auto Destroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter<Destroy>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;

/// Makes `gpu` the calling thread's device, until the innermost KeepCurrentGpu goes.
void select_gpu(int gpu);
/// The same for a destructor.
cudaError_t try_select_gpu(int gpu);

/// Whether anything in this process has begun to use `gpu`.
bool has_context(int gpu);

/// Floats that any thread may drop, at any time.
template <auto Free>
Stack::Storage owned_by_gpu(int gpu, void* block) {
  return {static_cast<float*>(block), [gpu](float* owned) {
            const KeepCurrentGpu keep;
            // A thread that has chosen no GPU would open a context on the first one.
            try_select_gpu(gpu);
            HandleDeleter<Free>{}(owned);
          }};
}

int gpu_attribute(cudaDeviceAttr attribute, int gpu);

/// A stream on `gpu` that the default stream does not hold up.
Stream make_stream(int gpu);

/// An event that happens once the work now in `stream` is done.
Event mark(cudaStream_t stream, unsigned flags = cudaEventDisableTiming);

/// Makes later work in `stream` wait for `event`. The host does not wait.
void queue_behind(cudaStream_t stream, const Event& event);

}  // namespace rldecon::cuda
