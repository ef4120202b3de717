// Thrust takes long to compile, so the one member of CardEngine that uses it stands alone.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/system_error.h>

#include <new>

#include "kernels/cuda/dialect.cuh"
#include "rldecon/error.hpp"
#include "src/cuda/card_engine.hpp"

namespace rldecon::cuda {

double CardEngine::sum(const float* values, Index count) {
  cudaStream_t queue = stream();
  try {
#ifdef __CUDACC__
    return thrust::reduce(thrust::cuda::par.on(queue), values, values + count, 0.0);
#else
    return cuda_double::run_thrust(
        queue, [=] { return thrust::reduce(thrust::device, values, values + count, 0.0); });
#endif
  } catch (const std::bad_alloc&) {
    cudaGetLastError();
    throw_card_full("has run out");
  } catch (const thrust::system_error& error) {
    check(static_cast<cudaError_t>(error.code().value()), "adding up");
    throw DeviceError(error.what());
  }
}

}  // namespace rldecon::cuda
