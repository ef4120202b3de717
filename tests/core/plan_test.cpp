#include <cmath>

#include "tests/core/scenes.hpp"

// The plan as a caller meets it: reuse, reading, bad input.
namespace rldecon::test {

TEST_CASE("A plan gives each frame what a fresh plan would") {
  const Simulation recording({.volume = {3, 40, 53}, .frames = 3});
  const Stack psf = read_all(recording.psf());
  const Options options = on_cpu(GENERATE(
      Options{}, Options{.background = Automatic{}, .saturation = 2000.0F, .accelerate = true}));
  Plan plan(psf.view(), recording.frame_shape(), options);
  const Stack frames[] = {recording.frame(0), scaled(recording.frame(1), 1e-3F),
                          recording.frame(2)};
  for (const Stack& frame : frames) {
    plan.run(frame, {4});
    CHECK(verify::same_bits(plan.volume(), deconvolve(frame, psf, options, {4})));
  }
}

TEST_CASE("Running in steps and every way of reading give the same volume") {
  const Sample sample({.volume = {3, 31, 40}});
  Plan plan = sample.plan({.accelerate = GENERATE(false, true)});
  CHECK_THROWS_WITH(plan.volume(), ContainsSubstring("run or start"));
  plan.run(sample.frame, {5});
  const Stack volume = plan.volume();

  plan.start(sample.frame);
  plan.iterate(2);
  plan.iterate(3);
  CHECK(verify::same_bits(read_all(plan.volume_planes()), volume));
  Stack copy = plan.host_stack(plan.volume_shape());
  plan.read_volume_async(copy.mutable_view())();
  CHECK(verify::same_bits(copy, volume));
}

TEST_CASE("Progress counts iterations, and can cancel a run") {
  const Sample sample({.volume = {2, 16, 16}});
  std::vector<int> seen;
  const auto stop_at_three = [&](int done, int total) {
    seen.push_back(done * 100 + total);
    return done < 3;
  };
  CHECK_THROWS_AS(sample.solve({}, {.iterations = 9, .progress = stop_at_three}), Cancelled);
  CHECK(seen == std::vector{109, 209, 309});
}

TEST_CASE("A dark frame gives a dark volume, or an error in a convention without guards") {
  Sample sample({.volume = {3, 20, 23}});
  sample.frame = filled(sample.frame.shape(), GENERATE(0.0F, -3.0F));
  CHECK(verify::same_bits(sample.solve(), Stack(Shape{3, 20, 23})));
  CHECK(verify::total(sample.solve({}, {.start = 1.0F})) == 0);
  sample.frame = Stack(sample.frame.shape());
  CHECK_THROWS_WITH(sample.solve({.psf = {.convention = Convention::tf}}),
                    ContainsSubstring("--convention centered"));
}

TEST_CASE("Negative pixels and PSF values count as zero") {
  Sample sample({.volume = {2, 24, 24}, .background = 0});
  const Stack expected = sample.solve();
  for (Stack* stack : {&sample.frame, &sample.psf}) {
    std::ranges::replace(stack->mutable_view().samples(), 0.0F, -0.5F);
    REQUIRE(std::ranges::min(stack->view().samples()) < 0);
  }
  CHECK(verify::same_bits(sample.solve(), expected));
}

TEST_CASE("A dark PSF plane gives zeros and a warning, and a dark PSF an error") {
  Sample sample({.volume = {3, 24, 24}});
  std::ranges::fill(sample.psf.mutable_view().plane(1), 0.0F);
  std::vector<std::string> warnings;
  const Stack volume = sample.solve(collecting(warnings));
  CHECK(std::ranges::max(volume.view().plane(1)) == 0);
  CHECK(verify::total(volume) == Approx(verify::total(sample.frame)));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], ContainsSubstring("plane 1"));

  sample.psf = filled(sample.psf.shape(), -1);
  CHECK_THROWS_WITH(sample.plan(), ContainsSubstring("all zero"));
}

TEST_CASE("NaN and infinity are named with their place, and the plan stays usable") {
  Sample sample({.volume = {3, 20, 23}});
  Plan plan = sample.plan({.accelerate = true});
  Stack frame(sample.frame.view());
  frame.mutable_view()(0, 4, 7) = -INFINITY;
  CHECK_THROWS_WITH(plan.run(frame), ContainsSubstring("Inf at plane 0, row 4, column 7"));
  CHECK_THROWS_WITH(plan.run(filled(frame.shape(), 3e38F)), ContainsSubstring("overflowed"));
  plan.run(sample.frame, {.start = WarmStart{}});
  CHECK(verify::same_bits(plan.volume(), sample.solve({.accelerate = true})));

  sample.psf.mutable_view()(2, 19, 22) = NAN;
  CHECK_THROWS_WITH(sample.plan(), ContainsSubstring("NaN at plane 2, row 19, column 22"));
}

TEST_CASE("Options that cannot be are refused by name") {
  const Sample sample({.volume = {3, 20, 23}});
  const Stack small = filled({1, 5, 5}, 1);
  const Stack dark(sample.frame.shape());
  const std::pair<const char*, Options> cases[] = {
      {"--background", {.psf = {.convention = Convention::tf}, .background = 1.0F}},
      {"--boundary pad", {.psf = {.convention = Convention::flfm}, .boundary = Boundary::pad}},
      {"--ignore-zeros", {.psf = {.convention = Convention::tf}, .ignore_zeros = true}},
      {"no PSF plane 3", {.psf = {.planes = {3}}}},
      {"twice", {.psf = {.planes = {1, 1}}}},
      {"origin", {.psf = {.origin = Point{0, 20, 0}}}},
      {"background must be", {.background = NAN}},
      {"mask is [1, 5, 5]", {.mask = small.view()}},
      {"no pixel to fit", {.mask = dark.view()}},
      {"support holds no pixel", {.support = Disc{-9, -9, 3}}},
      {"within a frame", {.crop = Box{{0, 15, 0}, {1, 6, 5}}}},
      {"outside the support", {.support = Disc{3, 3, 2}, .crop = Box{{0, 10, 10}, {1, 5, 5}}}},
      {"total-variation", {.tv_weight = 0.5F}},
      {"threads", {.threads = -1}},
      {"--engine", {.cuda_engine = CudaEngine::fused}}};
  for (const auto& [cause, options] : cases) {
    CHECK_THROWS_WITH(sample.plan(options), ContainsSubstring(cause));
  }
  CHECK_THROWS_WITH(deconvolve(sample.psf, sample.psf, on_cpu()),
                    ContainsSubstring("--model volume"));
  CHECK_THROWS_WITH(sample.plan().run(small), ContainsSubstring("made for [1, 20, 23]"));
  CHECK_THROWS_WITH(sample.solve({}, {-1}), ContainsSubstring("negative"));
  CHECK_THROWS_WITH(sample.solve({}, {.start = 0.0F}), ContainsSubstring("above 0"));
  CHECK_THROWS_WITH(sample.solve({}, {.start = planes_of(small)}),
                    ContainsSubstring("[3, 20, 23]"));
  CHECK_THROWS_WITH(sample.solve({}, {.stop_tolerance = 0.1}),
                    ContainsSubstring("track_divergence"));
}

TEST_CASE("Devices are read and written by name") {
  for (const char* name : {"auto", "cpu", "cuda:0", "cuda:12"}) {
    CHECK(to_string(parse_device(name)) == name);
  }
  for (const char* name : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    CHECK_THROWS_AS(parse_device(name), InputError);
  }
  CHECK_THROWS_AS(choose_device({DeviceKind::cuda, 999}), DeviceError);
}

}  // namespace rldecon::test
