#include <cfloat>

#include "tests/core/kernel_set_checks.hpp"
#include "tests/core/lanes/sixteen_lanes.hpp"

namespace rldecon::test {

TEST_CASE("The portable kernels match float64") {
  check_kernel_set(cpu::kernel_set_for(Simd::portable));
}

TEST_CASE("The AVX2 kernels match float64") {
  if (!cpu::processor_has(Simd::avx2)) SKIP("this processor has no AVX2");
  check_kernel_set(cpu::kernel_set_for(Simd::avx2));
}

TEST_CASE("The AVX-512 kernels match float64") {
  if (!cpu::processor_has(Simd::avx512)) SKIP("this processor has no AVX-512");
  check_kernel_set(cpu::kernel_set_for(Simd::avx512));
}

TEST_CASE("The AVX-512 kernels' source matches float64 when built for any processor") {
  check_kernel_set(sixteen_lane_kernels());
}

TEST_CASE("The error of a small sensitivity does not compound over the iterations") {
  // Saturation leaves the brightest voxels a sensitivity near 0.05, whose float32 error is about
  // 1e-6 of it. Were that applied in every iteration, most seeds would pass 1e-5 by the hundredth.
  constexpr int kIterations = 100;
  const std::uint64_t seed = GENERATE(1, 2, 3, 4, 5, 6);
  const Sample sample({.volume = {3, 64, 80}, .seed = seed});
  const Options options{.saturation = std::ranges::max(sample.frame.view().samples()) / 3};
  const Stack expected =
      verify::reference_deconvolve(sample.frame, sample.psf, options, {kIterations});
  for (const auto* kernel_set : {&cpu::kernel_set_for(Simd::automatic), &sixteen_lane_kernels()}) {
    CAPTURE(seed, kernel_set->name);
    CHECK(relative_l2(solve_with(*kernel_set, sample, options, kIterations), expected) <
          kFloat64Tolerance);
  }
}

TEST_CASE("The same input and threads give the same bits, and other threads the same volume") {
  // With 64 threads there are fewer planes than threads, and several sums for each strip.
  const int threads = GENERATE(2, 3, 64);
  const Sample sample({.volume = {7, 48, 40}});
  const Options options{.accelerate = true, .threads = threads};
  const Stack volume = sample.solve(options, {5});
  CHECK(verify::same_bits(volume, sample.solve(options, {5})));
  CHECK(relative_l2(volume, sample.solve({.accelerate = true, .threads = 1}, {5})) <
        kFloat64Tolerance);
}

TEST_CASE("Planes that take several batches, the last one short, each get their own kernel") {
  // A plane's scratch is 17 MB whatever the frame holds, so 11 go as 6 and 5. Each PSF plane only
  // moves the light, which makes the expected volume a moved frame.
  const Shape shape{11, 2048, 2048};
  const PlaneSource psf{shape, [&](Index z, std::span<float> plane) {
                          std::ranges::fill(plane, 0.0F);
                          plane[(shape.height / 2 + z) * shape.width + shape.width / 2] = 1;
                        }};
  Stack frame = filled({1, shape.height, shape.width}, 11);
  frame.mutable_view()(0, 700, 900) = 110;
  Plan plan(psf, frame.shape(), on_cpu());
  plan.run(frame, {2});
  Stack plane(frame.shape());
  for (Index z = 0; z < shape.depth; ++z) {
    plan.read_plane(z, plane.mutable_view().samples());
    CHECK(plane.view()(0, 700 - z, 900) == Approx(10).epsilon(1e-5));
    CHECK(plane.view()(0, 701 - z, 900) == Approx(1).epsilon(1e-5));
  }
}

TEST_CASE("A plan holds what its outline says, and iterating takes no more") {
  const Sample sample({.volume = {5, 200, 211}});
  const Options options = GENERATE(Options{}, Options{.background = Automatic{},
                                                      .saturation = 1e9F,
                                                      .support = Disc{100, 100, 90},
                                                      .accelerate = true,
                                                      .tv_weight = 0.01F});
  Plan plan = sample.plan(options);
  const auto outlined = plan.outline().bytes;
  CHECK(outlined <= outline_plan(sample.psf.shape(), sample.frame.shape(), on_cpu(options)).bytes);
  CHECK(plan.engine().bytes <= outlined);
  CHECK(plan.engine().bytes > outlined * 95 / 100);

  plan.start(sample.frame);
  const auto held = plan.engine().bytes;
  plan.iterate(3);
  CHECK(plan.engine().bytes == held);
}

TEST_CASE("A job too large for the machine is told how many bytes it needs") {
  const PlaneSource psf{{4096, 8192, 8192},
                        [](Index /*z*/, std::span<float> /*plane*/) { FAIL(); }};
  try {
    const Plan plan(psf, {1, 8192, 8192}, on_cpu());
    FAIL("two terabytes fitted");
  } catch (const OutOfMemory& error) {
    CHECK(error.bytes_needed() > 2 * sizeof(float) * static_cast<std::size_t>(psf.shape.size()));
    CHECK_THAT(error.what(), ContainsSubstring(std::to_string(error.bytes_needed())));
  }
}

TEST_CASE("Voxels decay to zero without becoming denormal, and the caller's mode is kept") {
  const Sample sample({.volume = {3, 32, 32}, .background = 0});
  const Stack volume = sample.solve({}, {300});
  const auto voxels = volume.view().samples();
  CHECK(std::ranges::any_of(voxels, [](float v) { return v > 0 && v < 1e-30F; }));
  CHECK(std::ranges::none_of(voxels, [](float v) { return v > 0 && v < FLT_MIN; }));
  const volatile float smallest_normal = FLT_MIN;
  CHECK(smallest_normal / 4 > 0);
}

}  // namespace rldecon::test
