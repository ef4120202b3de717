#pragma once

#include "src/device/cuda/runtime.hpp"
#include "tests/cuda/double/control.hpp"
#include "tests/support/catch.hpp"

namespace cuda_double {

/// Gives a test a clean machine, and fails it if it leaves anything open.
class FreshDouble {
 public:
  explicit FreshDouble(const Settings& settings = {}) { reset(settings); }
  FreshDouble(const FreshDouble&) = delete;
  FreshDouble& operator=(const FreshDouble&) = delete;
  ~FreshDouble() {  // NOLINT(bugprone-exception-escape)
    CHECK(open_handles() == handles_);
    reset();
  }

 private:
  std::int64_t handles_ = open_handles();
};

/// Floats on the current GPU, straight from cudaMalloc.
class GpuFloats {
 public:
  explicit GpuFloats(std::size_t count) : count_(count) {
    void* block = nullptr;
    REQUIRE(cudaMalloc(&block, count * sizeof(float)) == cudaSuccess);
    memory_.reset(block);
  }
  GpuFloats(const std::vector<float>& values, cudaStream_t stream) : GpuFloats(values.size()) {
    cudaMemcpyAsync(data(), values.data(), count_ * sizeof(float), cudaMemcpyHostToDevice, stream);
  }

  [[nodiscard]] float* data() const { return static_cast<float*>(memory_.get()); }
  [[nodiscard]] float2* bins() const { return static_cast<float2*>(memory_.get()); }

  [[nodiscard]] std::vector<float> read(cudaStream_t stream) const {
    std::vector<float> values(count_);
    REQUIRE(cudaMemcpyAsync(values.data(), data(), count_ * sizeof(float), cudaMemcpyDeviceToHost,
                            stream) == cudaSuccess);
    return values;
  }

 private:
  std::size_t count_;
  rldecon::cuda::Owner<void*, cudaFree> memory_;
};

}  // namespace cuda_double
