#include "rldecon/error.hpp"
#include "src/convolve/cuda/engine.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon::cuda {

std::size_t least_bytes(const Workload& /*workload*/) {
  throw DeviceError(list_devices().why_none);
}

std::string check_views(const Workload& /*workload*/, int /*gpu*/) {
  throw DeviceError(list_devices().why_none);
}

Engine make_engine(const Workload& /*workload*/, int /*gpu*/, CudaEngine /*kind*/) {
  throw DeviceError(list_devices().why_none);
}

}  // namespace rldecon::cuda
