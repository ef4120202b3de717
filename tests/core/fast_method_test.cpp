#include <cmath>

#include "kernels/elementary.hpp"
#include "tests/core/scenes.hpp"

namespace rldecon::test {
namespace {

/// Momentum amplifies rounding: float32 NumPy is up to 2e-4 from float64 after 15 iterations.
constexpr double kFastTolerance = 1e-3;

Options fast(Options options = {.background = 10.0F}) {
  options.method = Method::fast;
  return options;
}

TEST_CASE("The vectorisable logarithm and exponential are as good as float") {
  for (int step = -1000; step <= 1000; ++step) {
    const float x = static_cast<float>(step) / 100;
    const float power = std::exp(4 * x);
    CHECK(std::abs(kernels::plain_exp(x) / std::exp(double{x}) - 1) < 1e-6);
    CHECK(std::abs(kernels::plain_log(power) - std::log(double{power})) <= 1e-6 * std::abs(x));
    CHECK(std::abs(kernels::rough_log(power) - std::log(double{power})) <= 2e-6 * std::abs(4 * x));
  }
}

TEST_CASE("The fast method matches float64 with each option") {
  Scene scene{.volume = {5, 60, 72}};
  Options options = fast();
  RunOptions run{.iterations = 15};
  const Stack mask = [&] {
    Stack image = filled({1, 60, 72}, 1);
    std::ranges::fill(image.mutable_view().samples().subspan(1000, 200), 0.0F);
    return image;
  }();
  SECTION("none") {}
  SECTION("one bright bead, whose steps are cut") { scene.beads = 1; }
  SECTION("a support") { options.support = Simulation(scene).disc(); }
  SECTION("a mask") { options.mask = mask.view(); }
  SECTION("saturation") { options.saturation = 300.0F; }
  SECTION("padding") { scene.psf_shape = Shape{5, 31, 21}; }
  SECTION("a start") { run.start = 3.0F; }
  SECTION("a z-stack") {
    scene = {.volume = {11, 23, 30}, .model = Model::volume, .psf_shape = Shape{6, 9, 12}};
    options.psf.model = Model::volume;
  }
  CHECK(Sample(scene).error(options, run) < kFastTolerance);
}

TEST_CASE("18 fast iterations fit as well as 100 plain ones") {
  const Sample sample({.volume = {5, 96, 96}, .beads = GENERATE(12, 300)});
  const Options tracked{.background = 10.0F, .track_divergence = true};
  const RunResult plain = sample.plan(tracked).run(sample.frame, {100});
  const RunResult result = sample.plan(fast(tracked)).run(sample.frame, {18});
  REQUIRE(result.divergence.size() == 19);
  CHECK(result.divergence.back() <= plain.divergence.back());
}

TEST_CASE("No fast step worsens the fit to one bright bead") {
  const Sample sample({.volume = {5, 96, 96}, .beads = 1});
  Plan plan = sample.plan(fast({.background = 10.0F, .track_divergence = true}));
  CHECK(std::ranges::is_sorted(plan.run(sample.frame, {18}).divergence, std::greater<>{}));
}

TEST_CASE("The fast method reports the divergence of the volume that it returns") {
  const Sample sample({.volume = {3, 48, 48}, .beads = 1});
  const Options options = fast({.background = 10.0F, .track_divergence = true});
  const RunResult result = sample.plan(options).run(sample.frame, {8});
  verify::Reference reference(planes_of(sample.psf), sample.frame.shape(), options);
  reference.start(sample.frame);
  for (const double divergence : result.divergence) {
    CHECK(std::abs(divergence / divergence_of(reference) - 1) < kFastTolerance);
    reference.iterate();
  }
}

TEST_CASE("Reading the volume between fast steps changes nothing") {
  const Sample sample({.volume = {3, 48, 48}, .beads = 1});
  Plan plan = sample.plan(fast());
  plan.start(sample.frame);
  for (int done = 1; done <= 8; ++done) {
    plan.iterate(1);
    CHECK(relative_l2(plan.volume(), sample.solve(fast(), {done})) < kFloat64Tolerance);
  }
}

TEST_CASE("A fast run forgets the last one unless it starts warm") {
  const Sample sample({.volume = {3, 48, 48}});
  Plan plan = sample.plan(fast({.background = 10.0F, .track_divergence = true}));
  const double cold = plan.run(sample.frame, {6}).divergence.back();
  const Stack first = plan.volume();
  CHECK(plan.run(sample.frame, {6, WarmStart{}}).divergence.back() < cold);
  plan.run(sample.frame, {6});
  CHECK(verify::same_bits(plan.volume(), first));
}

TEST_CASE("The fast method names what it cannot go with") {
  const Sample sample({.volume = {2, 16, 16}});
  CHECK_THROWS_WITH(sample.plan(fast({.tv_weight = 0.01F})), ContainsSubstring("--tv"));
  CHECK_THROWS_WITH(sample.plan(fast({.accelerate = true})), ContainsSubstring("--accelerate"));
  CHECK_THROWS_WITH(sample.plan(fast({.psf = {.convention = Convention::tf}})),
                    ContainsSubstring("--method"));
}

TEST_CASE("An overflow in a fast step is reported and not clipped") {
  const Sample sample({.volume = {2, 16, 16}});
  CHECK_THROWS_WITH(sample.plan(fast({})).run(scaled(sample.frame, 1e20F), {3, 1e-30F}),
                    ContainsSubstring("not finite"));
}

}  // namespace
}  // namespace rldecon::test
