#include "rldecon/error.hpp"
#include "src/cuda/backend.hpp"

namespace rldecon::cuda {

Survey survey() { return {{}, "this build has no CUDA support"}; }

std::size_t least_bytes(const Workload& /*workload*/) { throw DeviceError(survey().why_none); }

std::unique_ptr<Engine> make_engine(const Workload& /*workload*/, int /*card*/,
                                    CudaEngine /*kind*/) {
  throw DeviceError(survey().why_none);
}

}  // namespace rldecon::cuda
