// Kernels with a bug planted in them. The test double must catch each.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "rldecon/error.hpp"
#include "src/device/cuda/launch.cuh"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace cuda_double {
namespace {

namespace cuda = rldecon::cuda;
namespace kernels = rldecon::kernels;

template <class Body, int Threads, int SharedBytes>
struct PlantedKernel {
  static constexpr int kThreads = Threads;
  static constexpr int kSharedBytes = SharedBytes;
  Body body;
  void operator()() const { body(); }
};

/// Launches `body` and waits for it.
template <int Threads = 64, int SharedBytes = 0, class Body>
cudaError_t run_planted(Body body, dim3 grid = 1) {
  cuda::launch(nullptr, grid, PlantedKernel<Body, Threads, SharedBytes>{body});
  return cudaStreamSynchronize(nullptr);
}

/// Whether `action` crashes, is stopped by a sanitizer, or returns false.
bool goes_wrong(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    static_cast<void>(std::signal(SIGSEGV, SIG_DFL));
    _exit(action() ? 0 : 1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status != 0;
}

TEST_CASE("The double catches an out-of-bounds write and stays failed") {
  const FreshDouble fresh;
  const GpuFloats buffer(64);
  const auto write_from = [out = buffer.data()](int first) {
    return run_planted([=] { kernels::store(out + first + threadIdx.x, 1.0F); });
  };
  REQUIRE(write_from(0) == cudaSuccess);
  CHECK(write_from(1) == cudaErrorIllegalAddress);
  CHECK_THAT(violation(), ContainsSubstring("out of bounds"));
  CHECK_THROWS_AS(write_from(0), rldecon::DeviceError);
}

TEST_CASE("The double catches an out-of-bounds write through a plain pointer") {
  const FreshDouble fresh;
  const GpuFloats buffer(64);
  const auto fill = [&](int count) {
    cuda::launch_map(nullptr, {1, count}, kernels::Fill{buffer.data(), count, 1});
    return cudaStreamSynchronize(nullptr) == cudaSuccess;
  };
  CHECK_FALSE(goes_wrong([&] { return fill(64); }));
  CHECK(goes_wrong([&] { return fill(65); }));
}

TEST_CASE("The double keeps the host out of device memory") {
  const FreshDouble fresh;
  const GpuFloats buffer(64);
  CHECK(goes_wrong([&] { return *static_cast<volatile float*>(buffer.data()) != 1; }));
}

TEST_CASE("The double keeps kernels out of memory of the host and of other GPUs") {
  const FreshDouble fresh({.gpus = 2});
  std::vector<float> pageable(64);
  cuda::select_gpu(1);
  const GpuFloats foreign(64);
  cuda::select_gpu(0);
  float* target = GENERATE(true, false) ? pageable.data() : foreign.data();
  SECTION("through store") {
    CHECK(run_planted([target] { kernels::store(target, 1.0F); }) == cudaErrorIllegalAddress);
  }
#if __has_builtin(__builtin_clear_padding)
  SECTION("through a plain pointer") {
    CHECK(run_planted([target] { *target = 1; }) == cudaErrorIllegalAddress);
  }
#endif
}

TEST_CASE("The double catches a misaligned float4") {
  const FreshDouble fresh;
  const GpuFloats padded_rows(3 * 2050);
  const auto load_row = [rows = padded_rows.data()](int row) {
    return run_planted([=] { kernels::load(reinterpret_cast<const float4*>(rows + row * 2050)); });
  };
  CHECK(load_row(2) == cudaSuccess);
  CHECK(load_row(1) == cudaErrorMisalignedAddress);
}

TEST_CASE("The double refuses launches that no GPU takes") {
  const FreshDouble fresh;
  const auto nothing = [] {};
  CHECK(run_planted<1>(nothing, dim3(1, 65535)) == cudaSuccess);
  CHECK(run_planted<1024>(nothing) == cudaSuccess);
  CHECK_THROWS_AS(run_planted<1>(nothing, dim3(1, 65536)), rldecon::DeviceError);
  CHECK_THROWS_AS(run_planted<1>(nothing, dim3(1, 1, 65536)), rldecon::DeviceError);
  CHECK_THROWS_AS(run_planted<1>(nothing, dim3(0)), rldecon::DeviceError);
  CHECK_THROWS_AS(run_planted<1025>(nothing), rldecon::DeviceError);
}

TEST_CASE("The double limits shared memory as the GPU's model does") {
  auto nothing = [] {};
  constexpr int kLarge = 100 * 1024;
  const FreshDouble fresh;
  cuda::submit(nullptr, 1, PlantedKernel<decltype(nothing), 1, 49 * 1024>{nothing}, 1, 50176);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(run_planted<1, 64 * 1024>(nothing) == cudaSuccess);
  for (const int architecture : {75, 86, 120}) {
    configure({.architecture = architecture});
    CHECK_THROWS_AS((run_planted<1, kLarge>(nothing)), rldecon::DeviceError);
  }
  configure({.architecture = 80});
  CHECK(run_planted<1, kLarge>(nothing) == cudaSuccess);
}

TEST_CASE("The double turns a missing barrier into NaN") {
  const FreshDouble fresh;
  const GpuFloats buffer(64);
  const auto rotation_is_finite = [&](bool wait) {
    run_planted<64, 64 * sizeof(float)>([wait, out = buffer.data()] {
      auto* shared = kernels::shared_memory<float>();
      kernels::store_shared(shared + threadIdx.x, 1.0F);
      if (wait) kernels::barrier();
      kernels::store(out + threadIdx.x, kernels::load_shared(shared + (threadIdx.x + 1) % 64));
    });
    return std::ranges::count(buffer.read(nullptr), 1.0F) == 64;
  };
  CHECK(rotation_is_finite(true));
  CHECK_FALSE(rotation_is_finite(false));
}

TEST_CASE("The double catches a barrier that only some threads reach") {
  const FreshDouble fresh;
  CHECK(run_planted([] {
          if (threadIdx.x < 32) kernels::barrier();
        }) == cudaErrorLaunchFailure);
}

TEST_CASE("The double runs blocks and threads in no fixed order") {
  const FreshDouble fresh;
  const auto order_of = [](bool threads) {
    const GpuFloats order(std::vector<float>(65), nullptr);
    const auto sign_in = [out = order.data()] { out[blockIdx.x + threadIdx.x] = ++out[64]; };
    threads ? run_planted<64>(sign_in) : run_planted<1>(sign_in, 64);
    return order.read(nullptr);
  };
  for (const bool threads : {false, true}) CHECK(order_of(threads) != order_of(threads));
}

TEST_CASE("The double counts sectors and bank conflicts") {
  const FreshDouble fresh({.count_traffic = true});
  const GpuFloats buffer(1024);
  const auto access_every = [&](unsigned stride) {
    reset({.count_traffic = true});
    run_planted<32, 4096>([stride, in = buffer.data()] {
      const unsigned i = threadIdx.x * stride;
      kernels::store_shared(kernels::shared_memory<float>() + i, kernels::load(in + i));
    });
    return std::vector{counters().global_bytes, counters().uncoalesced, counters().bank_conflicts};
  };
  using Counts = std::vector<std::int64_t>;
  CHECK(access_every(0) == Counts{32, 0, 0});
  CHECK(access_every(1) == Counts{128, 0, 0});
  CHECK(access_every(2) == Counts{256, 1, 1});
  CHECK(access_every(31) == Counts{1024, 1, 0});
  CHECK(access_every(32) == Counts{1024, 1, 31});
}

}  // namespace
}  // namespace cuda_double
