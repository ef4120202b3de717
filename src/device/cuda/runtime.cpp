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

void select_gpu(int gpu) { check(cudaSetDevice(gpu), "selecting the GPU"); }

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
