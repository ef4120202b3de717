#include "src/verify/simulation.hpp"

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/positions.hpp"
#include "src/verify/random.hpp"
#include "src/verify/statistics.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::verify {
namespace {

TEST_CASE("The portable exp and log match the library's") {
  const double x = GENERATE(1e-9, 0.3, 0.5, 1.0, 7.7, 29.0);
  CHECK(std::abs(portable_exp(-x) / std::exp(-x) - 1) < 1e-12);
  CHECK(std::abs(portable_log(x) - std::log(x)) < 1e-12);
}

TEST_CASE("Poisson counts have their mean as their variance") {
  const double mean = GENERATE(0.5, 10.0, 500.0);
  Random random{7};
  std::vector<double> counts(20000);
  for (double& count : counts) count = random.poisson(mean);
  const Summary summary = summarize(counts);
  // Each is about four standard errors at the smallest mean.
  CHECK(summary.mean == Approx(mean).epsilon(0.04));
  CHECK(summary.deviation * summary.deviation == Approx(mean).epsilon(0.06));
}

TEST_CASE("A seed decides a simulation") {
  const Stack frame = Simulation({.volume = {3, 40, 50}, .seed = 5}).frame();
  CHECK(same_bits(frame, Simulation({.volume = {3, 40, 50}, .seed = 5}).frame()));
  CHECK_FALSE(same_bits(frame, Simulation({.volume = {3, 40, 50}, .seed = 6}).frame()));
}

TEST_CASE("Any size can be simulated, and a wrapped frame holds the specimen's light") {
  const Shape shape = GENERATE(Shape{1, 1, 1}, Shape{2, 1, 7}, Shape{4, 9, 300}, Shape{3, 61, 2});
  const Model model = GENERATE(Model::light_field, Model::volume);
  const Simulation simulation({.volume = shape, .model = model, .background = 0, .noise = false});
  const double kernels = model == Model::volume ? 1 : static_cast<double>(shape.depth);
  CHECK(total(read_all(simulation.psf())) == Approx(kernels));
  CHECK(total(simulation.frame()) > 0);
  CHECK(total(simulation.frame()) == Approx(total(read_all(simulation.specimen()))).epsilon(1e-4));
}

TEST_CASE("The PSF is sparse, unlike its mirror image, and moves with depth") {
  const Stack psf = read_all(Simulation({.volume = {5, 200, 200}}).psf());
  const std::span<const float> samples = psf.view().samples();
  CHECK(std::ranges::count(samples, 0.0F) > psf.shape().size() * 95 / 100);
  const Shape plane{1, 200, 200};
  const std::vector<float> mirrored(psf.view().plane(0).rbegin(), psf.view().plane(0).rend());
  CHECK(correlation({samples.data(), plane}, {mirrored.data(), plane}) < 0.7);
  CHECK(correlation({samples.data(), plane}, {psf.view().plane(4).data(), plane}) < 0.3);
}

TEST_CASE("The specimen lies within its disc") {
  const Simulation simulation({.volume = {2, 90, 120}, .beads = 200});
  const Stack specimen = read_all(simulation.specimen());
  const Disc disc = simulation.disc();
  double farthest = 0;
  for_each_point(specimen.shape(), [&](Point at) {
    if (specimen.view()(at.z, at.y, at.x) == 0) return;
    farthest = std::max(farthest, std::hypot(static_cast<double>(at.y) - disc.y,
                                             static_cast<double>(at.x) - disc.x));
  });
  CHECK(farthest <= disc.radius);
  CHECK(farthest > disc.radius - 2);
}

TEST_CASE("A raw PSF has the camera's offset and noise") {
  const Stack raw = read_all(Simulation({.volume = {2, 150, 150}}).raw_psf());
  const std::span<const float> empty_rows = raw.view().plane(0).first(150 * 15);
  const Summary floor = summarize({empty_rows.begin(), empty_rows.end()});
  CHECK(floor.mean == Approx(100).margin(0.25));
  CHECK(floor.deviation == Approx(2.5).margin(0.15));
  CHECK(std::ranges::max(raw.view().samples()) == Approx(2300).margin(200));
}

TEST_CASE("In a recording every cell fires, and some are dark until then") {
  const Simulation simulation({.beads = 6, .frames = 20});
  for (std::size_t cell = 0; cell < simulation.beads().size(); ++cell) {
    const int firing = simulation.beads()[cell].sure_firing;
    CHECK(firing < 20);
    CHECK(simulation.activity(cell, firing) == Approx(1));
    CHECK((simulation.activity(cell, firing - 1) == 0) == (cell % 3 == 2));
  }
}

TEST_CASE("An impossible scene is refused") {
  CHECK_THROWS_AS(Simulation({.volume = {0, 4, 4}}), InputError);
  CHECK_THROWS_AS(Simulation({.volume = {2, 4, 4}, .psf_shape = Shape{3, 4, 4}}), InputError);
  CHECK_THROWS_AS(Simulation({.photons = -1}), InputError);
  CHECK_THROWS_AS(Simulation({.haze = NAN}), InputError);
  CHECK_THROWS_AS(Simulation({.sensor = {.gain = 0}}), InputError);
}

}  // namespace
}  // namespace rldecon::verify
