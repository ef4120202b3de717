#include <cmath>

#include "kernels/pointwise/fit.hpp"
#include "tests/core/scenes.hpp"

// What the options for raw data gain. The figures are printed with `core_tests -s`.
namespace rldecon::test {
namespace {

const Scene kBeads{.volume = {7, 128, 128}, .background = 100};

double fit_of(const Sample& sample, Options options, int iterations) {
  options.track_divergence = true;
  return sample.plan(options).run(sample.frame, {iterations}).divergence.back();
}

/// The light within a pixel of a bead, through all depths within one of its own.
double light_around(StackView volume, Point centre) {
  double light = 0;
  for (Index z = std::max<Index>(centre.z - 1, 0); z < std::min(centre.z + 2, volume.shape.depth);
       ++z) {
    for (Index i = 0; i < 9; ++i) light += volume(z, centre.y + i / 3 - 1, centre.x + i % 3 - 1);
  }
  return light;
}

}  // namespace

TEST_CASE(
    "A raw PSF is warned of, and with its background removed is nearly as good as the exact") {
  Sample sample(kBeads);
  const Stack truth = read_all(sample.simulation.specimen());
  std::vector<std::string> warnings;
  const auto score = [&](const decltype(PsfOptions::background)& offset) {
    const Options options{.psf = {.background = offset}, .background = 100.0F};
    return verify::correlation(sample.solve(collecting(warnings, options), {30}), truth);
  };
  const double exact = score({});
  REQUIRE(exact > 0.9);
  sample.psf = read_all(sample.simulation.raw_psf());
  CHECK(exact - score(Automatic{}) < 0.02);
  CHECK(exact - score(100.0F) < 0.02);
  CHECK(warnings.empty());

  CHECK(exact - score({}) > 0.2);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], ContainsSubstring("offset of about 100"));
}

TEST_CASE("The background is found to within the noise of its estimate") {
  const Sample sample(kBeads);
  const RunResult result = sample.plan({.background = Automatic{}}).run(sample.frame, {0});
  // The mean of a tile of 256 pixels has a deviation of 10 / 16.
  CHECK(result.background == Approx(100).margin(1.5));
}

TEST_CASE("The origin of an off-centre PSF is found") {
  const auto model = GENERATE(Model::light_field, Model::volume);
  const Sample sample({.volume = {9, 96, 96}, .model = model});
  Stack moved(Shape{9, 130, 101});
  for (Index i = 0; i < sample.psf.shape().size(); ++i) {
    moved.mutable_view()(i / 96 / 96, i / 96 % 96, i % 96 + 5) = sample.psf.view().data[i];
  }
  const Options options = on_cpu({.psf = {.model = model, .origin = Automatic{}}});
  const Point origin{model == Model::volume ? 4 : 0, 48, 53};
  CHECK(Plan(moved.view(), sample.frame.shape(), options).psf_origin() == origin);

  std::vector<std::string> warnings;
  const Plan unaided(moved.view(), sample.frame.shape(),
                     on_cpu(collecting(warnings, {.psf = {.model = model}})));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], ContainsSubstring("--psf-origin"));
}

TEST_CASE("A masked or saturated pixel has no say") {
  Sample sample({.volume = {3, 40, 40}});
  Stack mask = filled(sample.frame.shape(), 1);
  mask.mutable_view()(0, 20, 20) = 0;
  const Stack expected = sample.solve({.mask = mask.view()});
  sample.frame.mutable_view()(0, 20, 20) = 1e6;
  CHECK(verify::same_bits(sample.solve({.mask = mask.view()}), expected));
  Plan plan = sample.plan({.saturation = 1e6F});
  CHECK(plan.run(sample.frame).saturated_pixels == 1);
  const Stack saturated = plan.volume();
  // Only under a mask does the first step take 1 from the ratio, which rounds otherwise.
  CHECK(relative_l2(saturated, expected) < kFloat64Tolerance);
  sample.frame.mutable_view()(0, 20, 20) = 1e9;
  plan.run(sample.frame);
  CHECK(verify::same_bits(plan.volume(), saturated));
}

TEST_CASE("A disc's rim is in the support, and the output is its bounding box") {
  const Sample sample({.volume = {2, 40, 40}, .background = 50});
  Plan plan = sample.plan({.support = Disc{20, 18, 5}});
  CHECK(plan.volume_shape() == Shape{2, 11, 11});
  CHECK(plan.outline().corner == Point{0, 15, 13});
  plan.run(sample.frame, {1});
  const Stack volume = plan.volume();
  CHECK(volume.view()(0, 5 - 3, 5 - 4) > 0);
  CHECK(volume.view()(0, 5 - 4, 5 - 4) == 0);
}

TEST_CASE("50 accelerated iterations fit at least as well as 100 plain ones") {
  const Sample sample(kBeads);
  CHECK(fit_of(sample, {.background = 100.0F, .accelerate = true}, 50) <=
        fit_of(sample, {.background = 100.0F}, 100));
}

TEST_CASE("Momentum restarts when the fit worsens") {
  kernels::FitState fit{};
  std::vector<float> momentum;
  for (const double divergence : {9.0, 8.0, 7.0, 7.5, 7.0}) {
    fit.divergence = divergence;
    kernels::RecordFit{&fit}(0, 0);
    momentum.push_back(fit.momentum);
  }
  CHECK(momentum == std::vector{0.0F, 0.25F, 0.4F, 0.0F, 0.25F});
}

TEST_CASE("A run stops once the fit stalls, at the volume that as many iterations give") {
  const Sample sample({.volume = {3, 48, 48}});
  const Options options{.accelerate = GENERATE(false, true), .track_divergence = true};
  Plan plan = sample.plan(options);
  const RunResult result = plan.run(sample.frame, {.iterations = 2000, .stop_tolerance = 1e-3});
  REQUIRE(result.iterations > 10);
  CHECK(result.iterations < 500);
  CHECK(std::ssize(result.divergence) == result.iterations + 1);
  CHECK(verify::same_bits(plan.volume(), sample.solve(options, {result.iterations})));
  CHECK(plan.run(sample.frame, {.iterations = 7, .stop_tolerance = 1e-3}).iterations == 7);
}

TEST_CASE("A run longer than the device's history keeps every divergence") {
  const Sample sample({.volume = {2, 8, 8}});
  Plan plan = sample.plan({.track_divergence = true});
  const auto divergence = plan.run(sample.frame, {kernels::kFitHistory + 9}).divergence;
  REQUIRE(divergence.size() == kernels::kFitHistory + 10);
  CHECK(divergence[1] == plan.run(sample.frame, {2}).divergence[1]);
}

TEST_CASE("10 warm iterations fit flashing cells as 30 cold ones do, and keep their traces") {
  const int frames = 40;
  const Simulation recording({.volume = {7, 96, 96}, .photons = 2e4, .frames = frames});
  Plan plan(recording.psf(), recording.frame_shape(),
            on_cpu({.background = 10.0F, .track_divergence = true}));
  const auto cells = std::ssize(recording.beads());
  Stack traces(Shape{cells, 1, frames});
  Stack true_traces(traces.shape());
  double warm = 0;
  for (int t = 0; t < frames; ++t) {
    const RunResult result = plan.run(recording.frame(t), {t == 0 ? 30 : 10, WarmStart{}});
    warm += result.divergence.back();
    const Stack volume = plan.volume();
    for (Index cell = 0; cell < cells; ++cell) {
      traces.mutable_view()(cell, 0, t) =
          static_cast<float>(light_around(volume, recording.beads()[cell].centre));
      true_traces.mutable_view()(cell, 0, t) = static_cast<float>(recording.activity(cell, t));
    }
  }
  double cold = 0;
  for (int t = 0; t < frames; ++t) cold += plan.run(recording.frame(t), {30}).divergence.back();
  CHECK(warm / cold < 1.03);

  std::vector<double> scores;
  for (Index cell = 0; cell < cells; ++cell) {
    scores.push_back(verify::correlation({traces.view().plane(cell).data(), {1, 1, frames}},
                                         {true_traces.view().plane(cell).data(), {1, 1, frames}}));
    if (recording.beads()[cell].dark_at_rest) CHECK(scores.back() > 0.9);
  }
  std::ranges::sort(scores);
  CHECK(scores[scores.size() / 2] > 0.98);
}

TEST_CASE("Total variation keeps a dim, extended specimen from breaking up into noise") {
  const Sample sample({.volume = {12, 48, 48},
                       .model = Model::volume,
                       .psf_shape = Shape{7, 15, 15},
                       .beads = 6,
                       .bead_sigma = 4,
                       .photons = 3000,
                       .background = 1});
  const Stack truth = read_all(sample.simulation.specimen());
  const auto score = [&](float weight) {
    const Options options{.psf = {.model = Model::volume}, .background = 1.0F, .tv_weight = weight};
    return verify::correlation(sample.solve(options, {150}), truth);
  };
  CHECK(score(0.02F) > score(0) + 0.05);
}

TEST_CASE("A bright bead at one face leaves no ghost at the other") {
  Sample sample({.volume = {16, 24, 24}, .model = Model::volume, .psf_shape = Shape{9, 11, 11}});
  const Options padded{.psf = {.model = Model::volume}};
  Stack bead = filled({16, 24, 24}, 1);
  bead.mutable_view()(0, 12, 12) = 1e5;
  sample.frame = sample.plan(padded).project(bead);
  CHECK(std::ranges::max(sample.solve(padded).view().plane(15)) < 2);
}

}  // namespace rldecon::test
