// cuFFT's plans and their rules. It stands in for src/device/cuda/cufft_library.cpp.
#include <algorithm>
#include <map>
#include <memory>
#include <optional>

#include "rldecon/error.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "tests/cuda/double/machine.hpp"
#include "tests/cuda/double/transform.hpp"

namespace cuda_double {
namespace {

struct FftPlan {
  int gpu = current_gpu();
  bool allocates_itself = true;
  std::optional<Transform> transform;
  /// Without an embedding, real rows are padded when the transform is in place.
  bool packed = true;
  std::size_t work_bytes = 0;
  void* work_area = nullptr;
  cudaStream_t stream = nullptr;
};

std::map<cufftHandle, std::shared_ptr<FftPlan>> fft_plans;
cufftHandle last_plan = 0;

cufftResult reject(cufftResult status, const std::string& rule) {
  refuse(cudaErrorInvalidValue, rule);
  return status;
}

template <class Change>
cufftResult with_plan(cufftHandle handle, const Change& change) {
  const Call call;
  const auto found = fft_plans.find(handle);
  if (found == fft_plans.end()) return reject(CUFFT_INVALID_PLAN, "no such cuFFT plan");
  return change(*found->second);
}

DataLayout describe_layout(int rank, const std::array<long long, 3>& sides, const long long* embed,
                           long long stride, long long distance) {
  DataLayout layout{sides, sides, 1, sides[0] * sides[1] * sides[2]};
  if (embed == nullptr) return layout;
  std::copy_n(embed, rank, layout.embedding.end() - rank);
  layout.stride = stride;
  layout.distance = distance;
  return layout;
}

cufftResult create_plan(cufftHandle* handle) {
  const Call call;
  *handle = ++last_plan;
  fft_plans[*handle] = std::make_shared<FftPlan>();
  ++machine().open_handles;
  return CUFFT_SUCCESS;
}

cufftResult destroy_plan(cufftHandle handle) {
  return with_plan(handle, [&](FftPlan& /*plan*/) {
    fft_plans.erase(handle);
    --machine().open_handles;
    return CUFFT_SUCCESS;
  });
}

cufftResult set_auto_allocation(cufftHandle handle, int allocates) {
  return with_plan(handle, [&](FftPlan& plan) {
    if (!plan.transform) plan.allocates_itself = allocates != 0;
    return CUFFT_SUCCESS;
  });
}

cufftResult make_plan(cufftHandle handle, int rank, long long* n, long long* in_embed,
                      long long in_stride, long long in_distance, long long* out_embed,
                      long long out_stride, long long out_distance, cufftType type, long long batch,
                      std::size_t* work_bytes) {
  return with_plan(handle, [&](FftPlan& plan) {
    if (plan.transform) return reject(CUFFT_INVALID_PLAN, "a plan was made twice");
    if (plan.allocates_itself) return reject(CUFFT_NOT_SUPPORTED, "auto-allocation was left on");
    if (type != CUFFT_R2C && type != CUFFT_C2R) return reject(CUFFT_INVALID_TYPE, "not modelled");
    if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(n, n + rank) < 1) {
      return reject(CUFFT_INVALID_SIZE, "a transform's size is out of range");
    }
    if (!admit_allocation(0)) return CUFFT_ALLOC_FAILED;  // for its own tables

    std::array<long long, 3> sides{1, 1, 1};
    std::copy_n(n, rank, sides.end() - rank);
    const std::array<long long, 3> halved{sides[0], sides[1], sides[2] / 2 + 1};
    const bool forward = type == CUFFT_R2C;
    const auto in =
        describe_layout(rank, forward ? sides : halved, in_embed, in_stride, in_distance);
    const auto out =
        describe_layout(rank, forward ? halved : sides, out_embed, out_stride, out_distance);
    plan.transform = {forward, batch, forward ? in : out, forward ? out : in};
    plan.packed = (forward ? in_embed : out_embed) == nullptr;
    const auto data = static_cast<double>(batch * plan.transform->complex.size() * sizeof(float2));
    plan.work_bytes = *work_bytes =
        static_cast<std::size_t>(machine().settings.work_area_share * data);
    return CUFFT_SUCCESS;
  });
}

cufftResult set_work_area(cufftHandle handle, void* area) {
  return with_plan(handle, [&](FftPlan& plan) {
    plan.work_area = area;
    return CUFFT_SUCCESS;
  });
}

cufftResult set_plan_stream(cufftHandle handle, cudaStream_t stream) {
  return with_plan(handle, [&](FftPlan& plan) {
    plan.stream = stream;
    return CUFFT_SUCCESS;
  });
}

/// By work area, the stream that used it last, and a token that lives while that work is queued.
std::map<void*, std::pair<cudaStream_t, std::weak_ptr<int>>> work_area_users;

cufftResult execute(cufftHandle handle, bool forward, float* reals, cufftComplex* bins) {
  return with_plan(handle, [&](FftPlan& plan) {
    if (!plan.transform || plan.transform->forward != forward || plan.gpu != current_gpu()) {
      return reject(CUFFT_INVALID_PLAN, "a plan was used for another transform or GPU");
    }
    Transform transform = *plan.transform;
    transform.reals = reals;
    transform.bins = bins;
    if (plan.packed && static_cast<void*>(reals) == bins) {
      transform.real.embedding[2] = 2 * transform.complex.sides[2];
      transform.real.distance = 2 * transform.complex.distance;
    }
    if ((reinterpret_cast<std::uintptr_t>(reals) | reinterpret_cast<std::uintptr_t>(bins)) %
            sizeof(float2) !=
        0) {
      return reject(CUFFT_INVALID_VALUE, "cuFFT's data is not 8-byte aligned");
    }
    if (!on_gpu(plan.work_area, plan.work_bytes, plan.gpu)) {
      return reject(CUFFT_NO_WORKSPACE, "a plan's work area is missing or too small");
    }
    auto& [user, pending] = work_area_users[plan.work_area];
    if (plan.work_bytes > 0 && user != plan.stream && !pending.expired()) {
      return reject(CUFFT_EXEC_FAILED, "two streams have work queued on one work area");
    }
    const auto token = std::make_shared<int>();
    user = plan.stream;
    pending = token;

    const auto work = [transform, token, plan, alive = std::weak_ptr(fft_plans[handle])] {
      ++machine().counters.transforms;
      machine().clock += machine().settings.transform_ticks;
      if (alive.expired()) return fault(cudaErrorIllegalAddress, "a plan was destroyed in use");
      if (!on_gpu(transform.reals, transform.real.span(transform.batches) * sizeof(float),
                  plan.gpu) ||
          !on_gpu(transform.bins, transform.complex.span(transform.batches) * sizeof(float2),
                  plan.gpu)) {
        return fault(cudaErrorIllegalAddress, "a transform's data is out of bounds");
      }
      if (plan.work_bytes > 0) spoil(plan.work_area, plan.work_bytes);
      if (machine().computes()) run_transform(transform);
    };
    return enqueue(plan.stream, work) == cudaSuccess ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
  });
}

cufftResult execute_forward(cufftHandle handle, cufftReal* reals, cufftComplex* bins) {
  return execute(handle, true, reals, bins);
}

cufftResult execute_inverse(cufftHandle handle, cufftComplex* bins, cufftReal* reals) {
  return execute(handle, false, reals, bins);
}

cufftResult get_version(int* version) {
  *version = CUFFT_VERSION;
  return CUFFT_SUCCESS;
}

}  // namespace
}  // namespace cuda_double

const rldecon::cuda::CufftLibrary& rldecon::cuda::cufft_library() {
  namespace cd = cuda_double;
  const cd::Call call;
  if (!cd::machine().settings.cufft_installed) throw DeviceError("cuFFT is not installed");
  static const CufftLibrary library{
      cd::create_plan,     cd::destroy_plan,    cd::set_auto_allocation,
      cd::make_plan,       cd::set_work_area,   cd::set_plan_stream,
      cd::execute_forward, cd::execute_inverse, cd::get_version};
  return library;
}
