#include "src/verify/reference.hpp"

#include <cmath>
#include <numbers>

#include "rldecon/error.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/positions.hpp"
#include "src/verify/random.hpp"
#include "src/verify/simulation.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::verify {
namespace {

/// float64 rounding, added up over a few hundred bins.
constexpr double kFloat64Tolerance = 1e-11;
/// One rounding of the result to float32.
constexpr double kStoredTolerance = 1e-7;

TEST_CASE("The plain FFT is the discrete Fourier transform, and its inverse undoes it") {
  // Among them a mixed radix, a direct prime, and a prime that goes through the chirp.
  const Shape grid = GENERATE(Shape{1, 1, 1}, Shape{3, 4, 10}, Shape{1, 2, 61}, Shape{1, 67, 3});
  Random random{1};
  std::vector<double> samples(grid.size());
  for (double& sample : samples) sample = random.uniform(-1, 1);

  const Bins bins = rfftn(samples, grid);
  const Shape half{grid.depth, grid.height, grid.width / 2 + 1};
  const auto turns = [](Index a, Index b, Index size) {
    return static_cast<double>(a * b % size) / static_cast<double>(size);
  };
  double error = 0;
  for_each_point(half, [&](Point k) {
    std::complex<double> sum;
    for_each_point(grid, [&](Point at) {
      const double phase = turns(k.z, at.z, grid.depth) + turns(k.y, at.y, grid.height) +
                           turns(k.x, at.x, grid.width);
      sum += samples[index_in(grid, at)] * std::polar(1.0, -2 * std::numbers::pi * phase);
    });
    error += std::abs(sum - bins[index_in(half, k)]);
  });
  const std::vector<double> back = irfftn(bins, grid);
  for (std::size_t i = 0; i < back.size(); ++i) error += std::abs(back[i] - samples[i]);
  CHECK(error < kFloat64Tolerance);
}

TEST_CASE("The reference moves a frame as each convention says for a one-pixel PSF") {
  const Shape shape{1, 6, 9};
  Stack psf(shape);
  psf.mutable_view()(0, 1, 2) = 1;
  const Stack frame = Simulation({.volume = shape}).frame();
  // Where the frame pixel lies that a voxel takes its value from.
  const auto expected = GENERATE(std::pair{Convention::centered, Point{0, 1 - 3, 2 - 4}},
                                 std::pair{Convention::tf, Point{0, 1 + 1, 2 + 1}},
                                 std::pair{Convention::flfm, Point{0, 2 - 3, 3 - 4}});
  Stack moved_frame(shape);
  for_each_point(shape, [&](Point at) {
    const Point from = wrapped(moved(at, expected.second), shape);
    moved_frame.mutable_view()(0, at.y, at.x) = frame.view()(0, from.y, from.x);
  });
  const Options options{.psf = {.convention = expected.first}};
  const Stack volume = reference_deconvolve(frame, psf, options, {.iterations = 1});
  CHECK(relative_l2(volume, moved_frame) < kStoredTolerance);
}

TEST_CASE("The truth is a fixed point of the reference on a noiseless simulation") {
  // The simulator convolves directly, so this ties the transforms to an independent forward model.
  const Scene scene =
      GENERATE(Scene{.volume = {3, 30, 41}, .fill_frame = true, .noise = false},
               Scene{.volume = {2, 30, 41}, .psf_shape = Shape{2, 12, 15}, .noise = false},
               Scene{.volume = {7, 16, 21}, .model = Model::volume, .noise = false});
  const Simulation simulation(scene);
  Options options{.psf = {.model = scene.model}, .background = 10.0F};
  Stack whole_frame({1, scene.volume.height, scene.volume.width});
  for (float& pixel : whole_frame.mutable_view().samples()) pixel = 1;
  options.support = whole_frame.view();  // nothing glows in the padding

  Reference reference(simulation.psf(), simulation.frame_shape(), options);
  reference.start(simulation.frame(), simulation.specimen());
  reference.iterate(2);
  constexpr double kSummedInFloat32 = 1e-6;
  CHECK(relative_l2(reference.volume(), read_all(simulation.specimen())) < kSummedInFloat32);
}

TEST_CASE("The reference lowers the divergence and conserves light") {
  const Simulation simulation({.volume = {3, 32, 45}});
  const Stack frame = simulation.frame();
  Reference reference(simulation.psf(), frame.shape());
  reference.start(frame);
  for (int iteration = 0; iteration < 3; ++iteration) {
    const double before = divergence_of(reference);
    reference.iterate();
    CHECK(divergence_of(reference) < before);
    CHECK(std::abs(total(reference.volume()) / total(frame) - 1) < kStoredTolerance);
  }
}

TEST_CASE("The reference refuses what it does not cover") {
  const Simulation simulation({.volume = {1, 8, 8}});
  CHECK_THROWS_AS(Reference(simulation.psf(), {1, 8, 8}, {.accelerate = true}), InputError);
}

}  // namespace
}  // namespace rldecon::verify
