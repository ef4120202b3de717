#include <cmath>

#include "src/base/box.hpp"
#include "tests/core/scenes.hpp"

// The solver against the float64 reference, and the identities that hold without one.
namespace rldecon::test {

TEST_CASE("Every convention matches float64, on awkward shapes too") {
  const Shape shape = GENERATE(Shape{3, 61, 97}, Shape{2, 9, 2049}, Shape{2, 540, 640},
                               Shape{1, 64, 64}, Shape{4, 45, 63}, Shape{2, 1, 33});
  const auto convention = GENERATE(Convention::centered, Convention::tf, Convention::flfm);
  CAPTURE(to_string(shape), to_string(convention));
  // flfm is not an adjoint pair and drives the model to zero under lit pixels, after which no two
  // float32 programs agree (docs/method.md). It is compared before that.
  const int iterations = shape.size() > 100'000 || convention == Convention::flfm ? 3 : 10;
  CHECK(Sample({.volume = shape}).error({.psf = {.convention = convention}}, {iterations}) <
        kFloat64Tolerance);
}

TEST_CASE("The conventions differ, so matching one says something") {
  const Sample sample({.volume = {3, 61, 97}});
  const Stack tf = sample.solve({.psf = {.convention = Convention::tf}}, {3});
  CHECK(relative_l2(sample.solve({}, {3}), tf) > 0.1);
  CHECK(relative_l2(sample.solve({.psf = {.convention = Convention::flfm}}, {3}), tf) > 0.1);
}

TEST_CASE("A PSF of another size matches float64, padded or wrapped") {
  const Shape psf = GENERATE(Shape{3, 20, 31}, Shape{3, 21, 30}, Shape{3, 40, 53}, Shape{3, 1, 1});
  const auto boundary = GENERATE(Boundary::pad, Boundary::wrap);
  CAPTURE(to_string(psf), to_string(boundary));
  const Sample sample({.volume = {3, 40, 53}, .psf_shape = psf, .fill_frame = true});
  CHECK(sample.error({.boundary = boundary}, {20}) < kFloat64Tolerance);
}

TEST_CASE("Where a padded PSF's spot is off centre, voxels whose light stays in the frame match") {
  const Stack psf = stack_of({{0, -20, -20}, {3, 41, 41}}, [](Point at) {
    const auto y = static_cast<double>(at.y - 10 - at.z);
    const auto x = static_cast<double>(at.x + 12);
    return std::exp(-(y * y + x * x) / static_cast<double>(3 + 2 * at.z));
  });
  const Stack frame = Simulation({.volume = {3, 64, 80}, .fill_frame = true}).frame();
  Plan plan(psf.view(), frame.shape(), on_cpu());
  const Stack sensitivity = plan.back_project(filled(frame.shape(), 1));
  plan.run(frame, {10});
  const Stack actual = plan.volume();
  const Stack expected = verify::reference_deconvolve(frame, psf, {}, {10});
  const auto error_above = [&](float least) {
    const auto part = [&](StackView volume) {
      return stack_of({{}, volume.shape}, [&](Point at) {
        return sensitivity.view()(at.z, at.y, at.x) > least ? volume(at.z, at.y, at.x) : 0;
      });
    };
    return relative_l2(part(actual), part(expected));
  };
  REQUIRE(std::ranges::min(sensitivity.view().samples()) < 1e-5);
  // A back-projection is off by about 1e-7 of the kernel's sum, and is then divided by s.
  for (const float least : {1e-2F, 1e-3F, 1e-4F}) CHECK(error_above(least) < 1e-7 / least);
}

TEST_CASE("A PSF larger than the frame is padded, and cannot wrap") {
  const Sample sample({.volume = {2, 30, 30}, .psf_shape = Shape{2, 41, 36}, .fill_frame = true});
  CHECK(sample.plan().outline().boundary == Boundary::pad);
  CHECK(sample.error({}, {10}) < kFloat64Tolerance);
  CHECK_THROWS_WITH(sample.plan({.boundary = Boundary::wrap}), ContainsSubstring("--boundary pad"));
}

TEST_CASE("Normalising matches float64 when the planes' sums differ") {
  Sample sample({.volume = {3, 40, 48}});
  for (float& value : sample.psf.mutable_view().plane(1)) value *= 300;
  const auto normalize = GENERATE(Normalize::plane, Normalize::stack, Normalize::none);
  const auto boundary = GENERATE(Boundary::pad, Boundary::wrap);
  CAPTURE(to_string(normalize), to_string(boundary));
  CHECK(sample.error({.psf = {.normalize = normalize}, .boundary = boundary}, {5}) <
        kFloat64Tolerance);
}

TEST_CASE("A starting value or volume matches float64") {
  const Sample sample({.volume = {3, 31, 48}});
  const Stack start = random_stack({3, 31, 48}, 7);
  const Options options = GENERATE(Options{}, Options{.boundary = Boundary::pad},
                                   Options{.psf = {.convention = Convention::tf}});
  CHECK(sample.error(options, {4, 2.5F}) < kFloat64Tolerance);
  // So bright a start makes the first ratio smaller than the rounding error of 1.
  CHECK(sample.error(options, {4, 1e12F}) < kFloat64Tolerance);
  CHECK(sample.error(options, {4, planes_of(start)}) < kFloat64Tolerance);
  CHECK(relative_l2(sample.solve(options, {4, planes_of(start)}), sample.solve(options, {4})) >
        0.01);
}

TEST_CASE("Background, mask, saturation, support, crop, planes and origin match float64") {
  const Shape shape = GENERATE(Shape{3, 61, 67}, Shape{3, 64, 80});
  const auto boundary = GENERATE(Boundary::wrap, Boundary::pad);
  const Sample sample({.volume = shape});
  const Shape frame = sample.frame.shape();
  const Stack background = scaled(random_stack(frame, 1), 10);
  Stack mask = random_stack(frame, 2);
  for (float& value : mask.mutable_view().samples()) value = value < 0.2F ? 0 : value;
  const Disc disc = sample.simulation.disc();

  const std::pair<const char*, Options> cases[] = {
      {"level", {.background = 10.0F}},
      {"image", {.background = background.view()}},
      {"mask", {.mask = mask.view()}},
      {"saturation", {.saturation = std::ranges::max(sample.frame.view().samples()) / 3}},
      {"disc", {.background = 10.0F, .support = disc}},
      {"disc over the edge", {.support = Disc{3, 60.5, 17}}},
      {"support mask", {.support = mask.view()}},
      {"crop", {.crop = Box{{0, 20, 25}, {1, 17, 19}}}},
      {"planes", {.psf = {.planes = {2, 0}}}},
      {"origin", {.psf = {.origin = Point{0, 25, 40}}}}};
  for (auto [name, options] : cases) {
    CAPTURE(name, to_string(shape), to_string(boundary));
    options.boundary = boundary;
    CHECK(sample.error(options, {boundary == Boundary::pad ? 5 : 20}) < kFloat64Tolerance);
  }
}

TEST_CASE("A volume that fades under a background far above the frame matches float64") {
  const Sample sample({.volume = {3, 64, 80}, .photons = 50});
  CHECK(sample.error({.boundary = Boundary::pad, .background = 1000.0F}, {10}) < kFloat64Tolerance);
}

TEST_CASE("A z-stack matches float64, with a PSF that is odd, even, smaller or larger") {
  const Shape stack{11, 26, 36};
  const auto [psf, boundary] =
      GENERATE_COPY(table<Shape, Boundary>({{stack, Boundary::wrap},
                                            {{5, 9, 9}, Boundary::wrap},
                                            {{5, 9, 9}, Boundary::pad},
                                            {{6, 8, 10}, Boundary::pad},
                                            {{14, 7, 40}, Boundary::pad}}));
  CAPTURE(to_string(psf), to_string(boundary));
  const Sample sample({.volume = stack, .model = Model::volume, .psf_shape = psf});
  Options options{.psf = {.model = Model::volume}, .boundary = boundary, .background = 10.0F};
  CHECK(sample.error(options, {10}) < kFloat64Tolerance);
  options.support = Disc{12, 20, 9};
  CHECK(sample.error(options, {4}) < kFloat64Tolerance);
}

TEST_CASE("Back-projection is the adjoint of projection only in the centered convention") {
  const Sample sample({.volume = GENERATE(Shape{3, 61, 97}, Shape{2, 48, 64})});
  const Stack volume = read_all(sample.simulation.specimen());
  const auto gap = [&](const Options& options) {
    Plan plan = sample.plan(options);
    const Stack image = plan.project(volume);
    return std::abs(verify::inner_product(volume, plan.back_project(image)) /
                        verify::inner_product(image, image) -
                    1);
  };
  // Each side is a sum of positive terms that are good to 1e-7 each.
  CHECK(gap({}) < 1e-6);
  CHECK(gap({.boundary = Boundary::pad}) < 1e-6);
  CHECK(gap({.psf = {.convention = Convention::tf}}) > 1e-2);
}

TEST_CASE("A wrapped volume holds the frame's light after every iteration") {
  const Sample sample({.volume = {4, 61, 96}});
  const double light = verify::total(sample.frame);
  CHECK(verify::total(sample.solve({}, {GENERATE(0, 1, 30)})) == Approx(light).epsilon(1e-5));
}

TEST_CASE("The divergence is that of float64, before the first iteration and after each") {
  const Sample sample({.volume = {3, 40, 53}});
  const Options options{.background = 10.0F, .track_divergence = true};
  const RunResult result = sample.plan(options).run(sample.frame, {6});
  REQUIRE(result.divergence.size() == 7);
  verify::Reference reference(planes_of(sample.psf), sample.frame.shape(), options);
  reference.start(sample.frame);
  for (const double divergence : result.divergence) {
    CHECK(divergence == Approx(divergence_of(reference)).epsilon(1e-4));
    reference.iterate();
  }
}

}  // namespace rldecon::test
