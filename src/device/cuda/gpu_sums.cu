// Thrust takes long to compile, so the two sums that use it stand alone.
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/system_error.h>

#include <new>

#include "kernels/cuda/dialect.cuh"
#include "kernels/fingerprint.hpp"
#include "rldecon/error.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/device/cuda/gpu_device.hpp"

namespace rldecon::cuda {
namespace {

/// Waits for the result. Gives nothing if the GPU has no room for Thrust's temporaries.
template <class Total, class Iterator>
std::optional<Total> add_up(cudaStream_t stream, Iterator first, Index count) {
  try {
#ifdef __CUDACC__
    return thrust::reduce(thrust::cuda::par.on(stream), first, first + count, Total{0});
#else
    // When the test double only counts traffic, it skips the sum. 0 would then look like a dark
    // frame.
    Total total{1};
    cuda_double::run_thrust(
        stream, [&] { total = thrust::reduce(thrust::device, first, first + count, Total{0}); });
    return total;
#endif
  } catch (const std::bad_alloc&) {
    cudaGetLastError();
    return std::nullopt;
  } catch (const thrust::system_error& error) {
    check(static_cast<cudaError_t>(error.code().value()), "adding up");
    throw DeviceError(error.what());
  }
}

}  // namespace

double GpuDevice::sum(const float* values, Index count) {
  const std::optional<double> total = add_up<double>(stream(), values, count);
  if (!total) throw_gpu_full("has none left");
  return *total;
}

std::uint64_t fingerprint(CardStackView stack) {
  const KeepCurrentGpu keep;
  select_gpu(stack.card);
  const auto shares = thrust::make_transform_iterator(thrust::counting_iterator<Index>(0),
                                                      kernels::FingerprintShare{stack.data});
  const auto total = add_up<std::uint64_t>(nullptr, shares, stack.shape.size());
  if (!total) throw OutOfMemory("cuda:" + std::to_string(stack.card) + " has run out of memory", 0);
  return *total;
}

}  // namespace rldecon::cuda
