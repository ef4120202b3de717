// Misuse of streams and copies. The test double must catch each.
#include <cmath>

#include "src/device/cuda/launch.cuh"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace cuda_double {
namespace {

namespace cuda = rldecon::cuda;

void queue_fill(cudaStream_t stream, const GpuFloats& buffer, float value) {
  cuda::launch_map(stream, {}, rldecon::kernels::Fill{buffer.data(), 1, value});
}

TEST_CASE("The double exposes a missing stream wait") {
  const FreshDouble fresh;
  const cuda::Stream producer = cuda::make_stream(0);
  const cuda::Stream consumer = cuda::make_stream(0);
  const GpuFloats buffer(1);
  queue_fill(producer.get(), buffer, 7);
  CHECK(std::isnan(buffer.read(consumer.get())[0]));
  cuda::queue_behind(consumer.get(), cuda::mark(producer.get()));
  queue_fill(producer.get(), buffer, 8);
  CHECK(buffer.read(consumer.get())[0] == 7);
}

TEST_CASE("On the double cudaMemcpy from pageable memory races with other streams") {
  const FreshDouble fresh;
  const cuda::Stream stream = cuda::make_stream(0);
  const GpuFloats buffer(1);
  float value = 7;
  REQUIRE(cudaMemcpy(buffer.data(), &value, sizeof(value), cudaMemcpyHostToDevice) == cudaSuccess);
  value = 8;
  CHECK(std::isnan(buffer.read(stream.get())[0]));
  CHECK(buffer.read(nullptr)[0] == 7);
}

TEST_CASE("The double exposes a pinned buffer that is touched too early") {
  const FreshDouble fresh;
  const GpuFloats buffer(1);
  void* block = nullptr;
  REQUIRE(cudaHostAlloc(&block, sizeof(float), 0) == cudaSuccess);
  const cuda::Owner<float*, cudaFreeHost> pinned(static_cast<float*>(block));
  *pinned = 7;
  cudaMemcpyAsync(buffer.data(), block, sizeof(float), cudaMemcpyHostToDevice, nullptr);
  *pinned = 8;
  CHECK(buffer.read(nullptr)[0] == 8);

  queue_fill(nullptr, buffer, 9);
  cudaMemcpyAsync(block, buffer.data(), sizeof(float), cudaMemcpyDeviceToHost, nullptr);
  CHECK(*pinned == 8);
  cudaStreamSynchronize(nullptr);
  CHECK(*pinned == 9);
}

TEST_CASE("The double's memory is aligned and capped and can fail on cue") {
  const FreshDouble fresh({.memory = 4096, .failing_allocation = 2});
  const GpuFloats first(3);
  CHECK(reinterpret_cast<std::uintptr_t>(first.data()) % 256 == 0);
  void* block = nullptr;
  CHECK(cudaMalloc(&block, 1) == cudaErrorMemoryAllocation);
  CHECK(cudaMalloc(&block, 4096) == cudaErrorMemoryAllocation);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  const GpuFloats rest((4096 - 256) / sizeof(float));
  CHECK(cudaMemsetAsync(first.data(), 0, 4 * sizeof(float), nullptr) == cudaErrorInvalidValue);
}

TEST_CASE("Without a driver the double leaves the count of GPUs unwritten") {
  const FreshDouble fresh({.driver_version = 0});
  int count = -1;
  CHECK(cudaGetDeviceCount(&count) == 35);
  CHECK(count == -1);
}

TEST_CASE("The double refuses a stream of another GPU") {
  const FreshDouble fresh({.gpus = 2});
  const cuda::Stream stream = cuda::make_stream(1);
  cuda::select_gpu(0);
  const GpuFloats buffer(1);
  CHECK_THROWS_WITH(queue_fill(stream.get(), buffer, 1), ContainsSubstring("another GPU"));
}

TEST_CASE("The double refuses a capture in any mode") {
  const FreshDouble fresh;
  const cuda::Stream stream = cuda::make_stream(0);
  const cudaStreamCaptureMode mode = GENERATE(
      cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed);
  CHECK(cudaStreamBeginCapture(stream.get(), mode) != cudaSuccess);
  CHECK_THAT(violation(), ContainsSubstring("every other thread"));
}

}  // namespace
}  // namespace cuda_double
