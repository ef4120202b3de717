// cuFFT's layouts, and misuse of it that the test double must catch.
#include <algorithm>
#include <cmath>

#include "src/convolve/cuda/cufft_plans.hpp"
#include "src/device/cuda/cufft_library.hpp"
#include "tests/cuda/on_double/fresh_double.hpp"

namespace cuda_double {
namespace {

using rldecon::cuda::cufft_library;
using rldecon::cuda::CufftPlans;

constexpr Settings kNoWorkArea{.work_area_share = 0};

/// 2 x 3 pixels, whose spectrum has 2 x 2 bins.
const std::vector<float> six_pixels{1, 2, 4, 8, 16, 32};
const std::vector<float> four_bins{63,  0, -18, 9 * std::sqrt(3.0F),
                                   -49, 0, 14,  -7 * std::sqrt(3.0F)};

std::unique_ptr<CufftPlans> plans_for_six_pixels(cudaStream_t stream = nullptr) {
  return CufftPlans::make({1, 2, 3}, {1, 2}, stream);
}

bool nearly(const std::vector<float>& actual, const std::vector<float>& expected, float scale = 1) {
  return std::ranges::equal(actual, expected,
                            [=](float a, float b) { return std::abs(a / scale - b) < 1e-4F; });
}

TEST_CASE("The double halves the last axis and does not normalise and destroys a C2R input") {
  const FreshDouble fresh(kNoWorkArea);
  const auto plans = plans_for_six_pixels();
  const GpuFloats pixels(six_pixels, nullptr);
  const GpuFloats bins(8);
  plans->forward(1, pixels.data(), bins.bins());
  CHECK(nearly(bins.read(nullptr), four_bins));
  plans->inverse_destroying(1, bins.bins(), pixels.data());
  CHECK(nearly(pixels.read(nullptr), six_pixels, 6));

  plans->inverse_destroying(1, bins.bins(), pixels.data());
  CHECK(std::ranges::all_of(pixels.read(nullptr), [](float value) { return std::isnan(value); }));
}

TEST_CASE("The double catches a C2R input that is not Hermitian") {
  const FreshDouble fresh(kNoWorkArea);
  const auto plans = plans_for_six_pixels();
  std::vector<float> skewed = four_bins;
  skewed[5] = 1;
  const GpuFloats bins(skewed, nullptr);
  const GpuFloats pixels(6);
  plans->inverse_destroying(1, bins.bins(), pixels.data());
  CHECK(cudaStreamSynchronize(nullptr) != cudaSuccess);
  CHECK_THAT(violation(), ContainsSubstring("not Hermitian"));
}

TEST_CASE("The double pads the rows of a transform in place") {
  const FreshDouble fresh(kNoWorkArea);
  const auto plans = plans_for_six_pixels();
  const GpuFloats data({1, 2, 4, 99, 8, 16, 32, 99}, nullptr);
  plans->forward(1, data.data(), data.bins());
  CHECK(nearly(data.read(nullptr), four_bins));
}

TEST_CASE("The double follows stride and distance only with an embedding") {
  const FreshDouble fresh(kNoWorkArea);
  const bool embedded = GENERATE(true, false);
  const GpuFloats pixels({1, 2, 4, 8, 16, 32, 64, 128}, nullptr);
  const GpuFloats bins(8);
  const auto& cufft = cufft_library();
  cufftHandle plan = 0;
  cufft.create(&plan);
  cufft.set_auto_allocation(plan, 0);
  long long two = 2;
  long long* embed = embedded ? &two : nullptr;
  std::size_t work_bytes = 0;
  REQUIRE(cufft.make_plan(plan, 1, &two, embed, 2, 5, embed, 1, 2, CUFFT_R2C, 2, &work_bytes) ==
          CUFFT_SUCCESS);
  cufft.forward(plan, pixels.data(), bins.bins());
  CHECK(nearly(bins.read(nullptr), embedded ? std::vector<float>{5, 0, -3, 0, 160, 0, -96, 0}
                                            : std::vector<float>{3, 0, -1, 0, 12, 0, -4, 0}));
  cufft.destroy(plan);
}

TEST_CASE("The double refuses misaligned reals and data that is too short") {
  const FreshDouble fresh(kNoWorkArea);
  const auto plans = plans_for_six_pixels();
  const GpuFloats pixels(7);
  const GpuFloats bins(16);
  SECTION("misaligned") {
    CHECK_THROWS_WITH(plans->forward(1, pixels.data() + 1, bins.bins()),
                      ContainsSubstring("aligned"));
  }
  SECTION("too short") {
    plans->forward(2, pixels.data(), bins.bins());
    CHECK(cudaStreamSynchronize(nullptr) == cudaErrorIllegalAddress);
  }
}

TEST_CASE("The double wants a work area that is large enough and not raced for") {
  const FreshDouble fresh;
  const rldecon::cuda::Stream other = rldecon::cuda::make_stream(0);
  const auto plans = plans_for_six_pixels();
  const auto rival = plans_for_six_pixels(other.get());
  const GpuFloats pixels(12);
  const GpuFloats bins(16);
  const GpuFloats area(plans->work_bytes() / sizeof(float));
  SECTION("too small") {
    plans->set_work_area(area.data() + 2);
    CHECK_THROWS_WITH(plans->forward(2, pixels.data(), bins.bins()),
                      ContainsSubstring("too small"));
  }
  SECTION("shared") {
    plans->set_work_area(area.data());
    rival->set_work_area(area.data());
    plans->forward(2, pixels.data(), bins.bins());
    CHECK_THROWS_WITH(rival->forward(2, pixels.data(), bins.bins()),
                      ContainsSubstring("two streams"));
  }
}

TEST_CASE("The double refuses to plan with auto-allocation") {
  const FreshDouble fresh;
  const auto& cufft = cufft_library();
  cufftHandle plan = 0;
  cufft.create(&plan);
  long long side = 8;
  std::size_t work_bytes = 0;
  CHECK(cufft.make_plan(plan, 1, &side, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, 1, &work_bytes) !=
        CUFFT_SUCCESS);
  cufft.destroy(plan);
}

TEST_CASE("On the double bits repeat for one batch size and not between two") {
  const FreshDouble fresh(kNoWorkArea);
  const auto plans = plans_for_six_pixels();
  const GpuFloats pixels(std::vector<float>(12, 1), nullptr);
  const GpuFloats bins(16);
  const auto first_spectrum = [&](int batch) {
    plans->forward(batch, pixels.data(), bins.bins());
    std::vector<float> values = bins.read(nullptr);
    values.resize(8);
    return values;
  };
  CHECK(first_spectrum(2) == first_spectrum(2));
  CHECK(first_spectrum(1) != first_spectrum(2));
}

}  // namespace
}  // namespace cuda_double
