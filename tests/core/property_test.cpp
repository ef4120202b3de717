#include <cmath>

#include "tests/core/scenes.hpp"

// What must hold for any mix of options, on seeded random jobs.
namespace rldecon::test {
namespace {

enum class FrameKind { lit, dark, saturated, one_bright_pixel, count };

struct RandomJob {
  explicit RandomJob(std::uint64_t seed) : random{seed}, sample(draw_scene(seed)) {
    const Shape frame = sample.frame.shape();
    const auto kind = static_cast<FrameKind>(random.below(static_cast<int>(FrameKind::count)));
    if (kind == FrameKind::saturated) sample.frame = filled(frame, kFull);
    if (kind == FrameKind::dark || kind == FrameKind::one_bright_pixel) sample.frame = Stack(frame);
    if (kind == FrameKind::one_bright_pixel) {
      sample.frame.mutable_view().data[random.below(frame.size())] = 1000;
    }

    mask = random_stack(frame, seed);
    for (float& value : mask.mutable_view().samples()) value = value < 0.3F ? 0 : 1;
    mask.mutable_view().data[0] = 1;
    if (chance()) options.mask = mask.view();
    if (chance()) options.boundary = Boundary::pad;
    if (chance()) options.saturation = kFull;
    if (chance()) options.background = static_cast<float>(random.uniform(0, 50));
    if (chance()) options.background = Automatic{};
    if (chance()) {
      options.support = Disc{static_cast<double>(random.below(frame.height)),
                             static_cast<double>(random.below(frame.width)), random.uniform(0, 12)};
    }
    if (chance()) options.psf.normalize = chance() ? Normalize::none : Normalize::stack;
    if (chance()) options.psf.origin = Automatic{};
    if (chance()) options.tv_weight = static_cast<float>(random.uniform(0, 0.1));
    options.accelerate = chance();
    options.track_divergence = true;
    run = {.iterations = 12, .stop_tolerance = chance() ? 1e-3 : 0};
  }

  bool chance() { return random.below(3) == 0; }

  Scene draw_scene(std::uint64_t seed) {
    const auto side = [&] { return 1 + random.below(chance() ? 3 : 30); };
    Scene scene{.volume = {1 + random.below(4), side(), side()}, .seed = seed, .fill_frame = true};
    if (chance()) options.psf.model = scene.model = Model::volume;
    if (chance()) scene.psf_shape = Shape{scene.volume.depth, side(), side()};
    return scene;
  }

  static constexpr float kFull = 65535;
  verify::Random random;
  Options options;
  RunOptions run;
  Sample sample;
  Stack mask;
};

}  // namespace

TEST_CASE("Any mix of options gives a finite, non-negative volume, cold or warm") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    RandomJob job(seed);
    Plan plan = job.sample.plan(job.options);
    for (const Start& start : {Start{}, Start{WarmStart{}}, Start{1.0F}}) {
      job.run.start = start;
      const RunResult result = plan.run(job.sample.frame, job.run);
      const Stack volume = plan.volume();
      REQUIRE(std::ranges::all_of(volume.view().samples(),
                                  [](float v) { return std::isfinite(v) && v >= 0; }));
      REQUIRE(std::ranges::all_of(result.divergence, [](double d) { return std::isfinite(d); }));
    }
  }
}

TEST_CASE("Scaling the frame and the background scales the volume") {
  // A power of two changes no rounding, so every option must give the same bits but for it.
  const float factor = GENERATE(0x1p-20F, 0x1p20F);
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed, factor);
    RandomJob job(seed);
    const Stack expected = scaled(job.sample.solve(job.options, job.run), factor);
    job.sample.frame = scaled(job.sample.frame, factor);
    if (auto* level = std::get_if<float>(&job.options.background)) *level *= factor;
    if (job.options.saturation) *job.options.saturation *= factor;
    REQUIRE(relative_l2(job.sample.solve(job.options, job.run), expected) < kFloat64Tolerance);
  }
}

TEST_CASE("Scaling by a million either way changes only the rounding") {
  const float factor = GENERATE(1e-6F, 1e6F);
  Sample sample({.volume = {3, 61, 48}});
  Options options{.boundary = GENERATE(Boundary::wrap, Boundary::pad),
                  .background = 10.0F,
                  .accelerate = GENERATE(false, true)};
  const Stack expected = scaled(sample.solve(options), factor);
  sample.frame = scaled(sample.frame, factor);
  options.background = 10 * factor;
  CHECK(relative_l2(sample.solve(options), expected) < kFloat64Tolerance);
}

}  // namespace rldecon::test
