#include "src/device/cpu/cpu_device.hpp"
#include "tests/core/light_fields.hpp"

namespace rldecon::test {
namespace {

std::vector<Stack> frames_of(const LightField& field, int count) {
  std::vector<Stack> frames;
  while (std::ssize(frames) < count)
    frames.push_back(field.simulation.frame(static_cast<int>(frames.size())));
  return frames;
}

std::vector<AnyStackView> views_of(std::span<const Stack> frames) {
  std::vector<AnyStackView> views;
  for (const Stack& frame : frames) views.emplace_back(frame.view());
  return views;
}

}  // namespace

TEST_CASE("A frame has the same bits and the same fit alone and at any place of any batch") {
  constexpr int kFrames = 7;
  LightField field;
  std::vector<Stack> frames = frames_of(field, kFrames);
  frames[4] = Stack(frames[4].shape());
  Options& options = field.options;
  options.simd = GENERATE(Simd::portable, Simd::avx2, Simd::avx512);
  if (!cpu::processor_has(options.simd)) return;
  options.batch = kFrames;
  options.track_divergence = true;
  RunOptions run{.iterations = 4};
  SECTION("plain") { options.track_divergence = false; }
  SECTION("the full grid") { options.views = Views::off; }
  SECTION("fast, with each frame's own background") {
    options.method = Method::fast;
    options.background = Automatic{};
  }
  SECTION("momentum and total variation") {
    options.method = Method::momentum;
    options.tv_weight = 0.01F;
  }
  SECTION("some frames saturate") {
    options.saturation = std::ranges::max(frames[0].view().samples()) + 1;
  }
  SECTION("some frames stop sooner") {
    frames[2] = filled(frames[2].shape(), 30);
    run = {.iterations = 25, .stop_tolerance = 0.02};
  }

  Plan plan = field.plan();
  std::vector<RunResult> results;
  std::vector<Stack> alone;
  for (const Stack& frame : frames) {
    results.push_back(plan.run(frame, run));
    alone.push_back(plan.volume());
  }
  if (run.stop_tolerance > 0) CHECK(results[2].iterations < results[0].iterations);
  if (options.saturation) CHECK(std::ranges::any_of(results, &RunResult::saturated_pixels));
  for (const auto& [first, count] : {std::pair(0, 7), std::pair(1, 5), std::pair(5, 2)}) {
    const auto outcomes = plan.run_batch(views_of(std::span(frames).subspan(first, count)), run);
    for (int i = 0; i < count; ++i) {
      CAPTURE(first, count, i);
      const RunResult& expected = results[first + i];
      CHECK(verify::same_bits(plan.volume(i), alone[first + i]));
      CHECK(outcomes[i].result.iterations == expected.iterations);
      CHECK(outcomes[i].result.divergence == expected.divergence);
      CHECK(outcomes[i].result.background == expected.background);
      CHECK(outcomes[i].result.saturated_pixels == expected.saturated_pixels);
    }
  }
}

TEST_CASE("A bad frame fails alone, and leaves nothing behind for the next batch") {
  const LightField field;
  std::vector<Stack> frames = frames_of(field, 3);
  Plan plan = field.plan();
  plan.run_batch(views_of(frames), {3});
  const Stack expected[] = {plan.volume(0), plan.volume(1), plan.volume(2)};

  std::vector<Stack> with_bad = frames_of(field, 3);
  std::string words;
  SECTION("NaN") {
    with_bad[1].mutable_view()(0, 3, 7) = NAN;
    words = "NaN at plane 0, row 3, column 7";
  }
  SECTION("another size") {
    with_bad[1] = filled({1, 5, 5}, 1);
    words = "[1, 5, 5]";
  }
  SECTION("an overflow while it is solved") {
    with_bad[1] = filled(frames[1].shape(), 3e38F);
    words = "overflowed";
  }
  const auto outcomes = plan.run_batch(views_of(with_bad), {3});
  CHECK_THAT(outcomes[1].error, ContainsSubstring(words));
  CHECK_THROWS_WITH(plan.volume(1), ContainsSubstring("no volume for frame 1"));
  for (const int good : {0, 2}) {
    CHECK(outcomes[good].error.empty());
    CHECK(verify::same_bits(plan.volume(good), expected[good]));
  }
  plan.run_batch(views_of(frames), {3});
  CHECK(verify::same_bits(plan.volume(1), expected[1]));
}

TEST_CASE("A batch in steps gives the bits of a run") {
  LightField field;
  field.options.method = GENERATE(Method::plain, Method::fast);
  const std::vector<Stack> frames = frames_of(field, 3);
  Plan plan = field.plan();
  plan.start_batch(views_of(frames));
  plan.iterate(2);
  plan.iterate(1);
  CHECK(verify::same_bits(plan.volume(2), deconvolve(frames[2], field.psf, field.options, {3})));
}

TEST_CASE("A plan holds memory for the batch that was asked for, or else for the largest so far") {
  LightField field;
  const std::vector<Stack> frames = frames_of(field, 4);
  Plan growing = field.plan();
  field.options.batch = 4;
  const Plan fixed = field.plan();
  for (const Plan* plan : {&std::as_const(growing), &fixed}) {
    CHECK(plan->engine().bytes <= plan->outline().bytes);
    CHECK(plan->engine().bytes > plan->outline().bytes * 95 / 100);
  }
  CHECK(growing.engine().bytes < fixed.engine().bytes);
  growing.run_batch(views_of(frames), {1});
  CHECK(growing.engine().bytes == fixed.engine().bytes);
}

TEST_CASE(
    "A batch that is too large or warm is refused, and a later one forgets the last's frames") {
  LightField field;
  field.options.batch = 2;
  const std::vector<Stack> frames = frames_of(field, 3);
  const auto two = views_of(std::span(frames).first(2));
  Plan plan = field.plan();
  CHECK_THROWS_WITH(plan.run_batch(views_of(frames)), ContainsSubstring("at most 2"));
  CHECK_THROWS_WITH(plan.run_batch(two, {.start = WarmStart{}}),
                    ContainsSubstring("one frame at a time"));
  plan.run_batch(two, {1});
  plan.run(frames[2], {1});
  CHECK_THROWS_AS(plan.volume(1), InputError);
  CHECK_THROWS_AS(plan.volume(-1), InputError);
}

}  // namespace rldecon::test
