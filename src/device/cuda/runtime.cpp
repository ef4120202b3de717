#include "src/device/cuda/runtime.hpp"

#include <string>

#include "rldecon/error.hpp"

namespace rldecon::cuda {

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // The error is cleared, or the next launch would be blamed for it.
  throw DeviceError("CUDA failed while " + std::string(action) + ": " + cudaGetErrorString(status) +
                    ". Check the GPU with `rldecon selftest`, or use --device cpu.");
}

void KeepCurrentGpu::note_callers() {
  if (innermost != nullptr && innermost->callers_ < 0) cudaGetDevice(&innermost->callers_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the test double's runtime can throw
void KeepCurrentGpu::restore() const noexcept {
  // A thread that has chosen no GPU seems to have the first. Selecting that would open a context,
  // which takes its memory, and in exclusive-process mode the whole GPU.
  if (has_context(callers_) && cudaSetDevice(callers_) != cudaSuccess) cudaGetLastError();
}

cudaError_t try_select_gpu(int gpu) {
  KeepCurrentGpu::note_callers();
  return cudaSetDevice(gpu);
}

void select_gpu(int gpu) { check(try_select_gpu(gpu), "selecting the GPU"); }

int gpu_attribute(cudaDeviceAttr attribute, int gpu) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, gpu), "asking about the GPU");
  return value;
}

Stream make_stream(int gpu) {
  select_gpu(gpu);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event mark(cudaStream_t stream, unsigned flags) {
  cudaEvent_t handle = nullptr;
  check(cudaEventCreateWithFlags(&handle, flags), "creating an event");
  Event event(handle);
  check(cudaEventRecord(handle, stream), "recording an event");
  return event;
}

void queue_behind(cudaStream_t stream, const Event& event) {
  check(cudaStreamWaitEvent(stream, event.get(), 0), "ordering two streams");
}

}  // namespace rldecon::cuda
