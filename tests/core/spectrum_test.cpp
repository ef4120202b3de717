#include <complex>
#include <numbers>

#include "tests/core/scenes.hpp"

namespace rldecon::test {

TEST_CASE("A spectrum is NumPy's rfft2 of the kernel with its origin at the corner") {
  const Shape shape = GENERATE(Shape{1, 12, 20}, Shape{1, 11, 13});
  Stack psf(shape);
  psf.mutable_view()(0, shape.height / 2 + 2, shape.width / 2 - 3) = 7;
  const SpectrumSource spectrum = transform_psf(planes_of(psf), {});
  REQUIRE(spectrum.grid == shape);
  std::vector<std::complex<float>> bins(spectrum.bins_shape().size());
  spectrum.read(0, bins);
  double worst = 0;
  for (Index i = 0; i < std::ssize(bins); ++i) {
    const Index row = i / spectrum.bins_shape().width;
    const Index column = i % spectrum.bins_shape().width;
    const double turns = 2.0 * static_cast<double>(row) / static_cast<double>(shape.height) -
                         3.0 * static_cast<double>(column) / static_cast<double>(shape.width);
    worst = verify::worse(worst, std::abs(std::complex<double>(bins[i]) -
                                          std::polar(1.0, -2 * std::numbers::pi * turns)));
  }
  CHECK(worst < 1e-6);
}

TEST_CASE("A plan from a spectrum matches one from the PSF, whatever grid it is on") {
  const Shape small{3, 13, 20};
  const std::pair<Scene, Options> cases[] = {
      {{.volume = {3, 48, 40}}, {}},
      {{.volume = {3, 48, 40}}, {.support = Disc{24, 20, 9}}},
      {{.volume = {3, 61, 47}}, {.psf = {.normalize = Normalize::stack, .planes = {2, 1}}}},
      {{.volume = {3, 61, 47}}, {.psf = {.convention = Convention::tf}}},
      {{.volume = {3, 40, 47}, .psf_shape = small}, {.psf = {.origin = Point{0, 5, 11}}}},
      {{.volume = {8, 20, 23}, .model = Model::volume, .psf_shape = small},
       {.psf = {.model = Model::volume}}}};
  const bool like_frame = GENERATE(false, true);
  for (const auto& [scene, options] : cases) {
    CAPTURE(to_string(scene.volume), like_frame);
    const Sample sample(scene);
    const Shape frame = sample.frame.shape();
    const SpectrumSource spectrum = transform_psf(planes_of(sample.psf), on_cpu(options),
                                                  like_frame ? std::optional(frame) : std::nullopt);
    Plan plan(spectrum, frame, on_cpu(options));
    if (like_frame) CHECK(spectrum.grid == plan.outline().grid);
    plan.run(sample.frame, {10});
    CHECK(relative_l2(plan.volume(), sample.solve(options, {10})) < kFloat64Tolerance);
  }
}

TEST_CASE("A spectrum that contradicts its description is refused") {
  const Sample sample({.volume = {3, 16, 16}});
  SpectrumSource spectrum = transform_psf(planes_of(sample.psf), {});
  SECTION("too few kernels") { spectrum.kernel_sums.pop_back(); }
  SECTION("a grid smaller than the PSF") { spectrum.grid.width = 8; }
  SECTION("an origin outside it") { spectrum.origin.y = 16; }
  CHECK_THROWS_WITH(Plan(spectrum, sample.frame.shape(), on_cpu()),
                    ContainsSubstring("description"));
}

}  // namespace rldecon::test
