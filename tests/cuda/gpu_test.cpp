#include "src/device/cuda/backend.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/support/catch.hpp"

namespace rldecon::gpu_checks {
namespace {

std::string why_no_gpu() {
  const cuda::DeviceList devices = cuda::list_devices();
  return devices.gpus.empty() ? devices.why_none : devices.gpus.front().obstacle;
}

void expect_pass(const verify::Check& check) {
  INFO(to_string(check));
  CHECK(check.passed());
}

void expect_all_pass(const GpuChecks& checks) {
  if (const std::string why = why_no_gpu(); !why.empty()) SKIP(why);
  REQUIRE_FALSE(checks.empty());
  for (const GpuCheck& check : checks) expect_pass(run(check));
}

void expect_selftest_passes(CudaEngine engine) {
  if (const std::string why = why_no_gpu(); !why.empty()) SKIP(why);
  const Options hardware{.device = {DeviceKind::cuda}, .cuda_engine = engine};
  REQUIRE_FALSE(verify::selftest(hardware, verify::SelftestScope::quick, expect_pass).empty());
}

TEST_CASE("CUDA reduces and copies in order") { expect_all_pass(plumbing_checks()); }
TEST_CASE("CUDA reduces queued frames for the sinks") { expect_all_pass(reduction_checks()); }
TEST_CASE("CUDA takes a recording to the CPU's traces") { expect_all_pass(recording_checks()); }

TEST_CASE("The cuFFT engine convolves") { expect_all_pass(convolution_checks(CudaEngine::cufft)); }
TEST_CASE("The fused engine convolves") { expect_all_pass(convolution_checks(CudaEngine::fused)); }

TEST_CASE("The fused engine convolves at each length") {
  for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
    expect_all_pass(fused_length_checks(entry));
  }
}

TEST_CASE("Views on CUDA match the full grid") { expect_all_pass(view_checks()); }

TEST_CASE("The cuFFT engine passes the selftest") { expect_selftest_passes(CudaEngine::cufft); }
TEST_CASE("The fused engine passes the selftest") { expect_selftest_passes(CudaEngine::fused); }

TEST_CASE("CUDA matches float64 on awkward shapes") { expect_all_pass(awkward_shape_checks()); }

TEST_CASE("The cuFFT engine takes every option") {
  expect_all_pass(option_checks(CudaEngine::cufft));
}
TEST_CASE("The fused engine takes every option") {
  expect_all_pass(option_checks(CudaEngine::fused));
}

}  // namespace
}  // namespace rldecon::gpu_checks
