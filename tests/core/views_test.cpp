#include "src/device/cpu/cpu_device.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/solver/psf_cleaning.hpp"
#include "tests/core/light_fields.hpp"

namespace rldecon::test {
namespace {

/// A random layout of lenslets, with a random support, boundary and other options.
struct RandomViews {
  explicit RandomViews(std::uint64_t seed) : random{seed, 22} {
    const auto chance = [&] { return random.below(3) == 0; };
    const Shape shape{1, 24 + random.below(70), 24 + random.below(70)};
    const Index depths = 1 + random.below(7);
    const Shape psf_shape = chance() ? Shape{depths, 12 + random.below(shape.height - 11),
                                             12 + random.below(shape.width - 11)}
                                     : Shape{depths, shape.height, shape.width};
    psf = random_lenslets(psf_shape, 1 + random.below(14), random);
    options.boundary = random.below(2) == 0 ? Boundary::wrap : Boundary::pad;
    options.threads = static_cast<int>(1 + random.below(3));
    const Simd sets[] = {Simd::portable, Simd::avx2, Simd::avx512};
    if (const Simd simd = sets[random.below(3)]; cpu::processor_has(simd)) options.simd = simd;

    const Index kind = random.below(5);
    support = random_stack(shape, seed);
    for (float& value : support.mutable_view().samples()) value = value < 0.3F ? 0 : 1;
    if (kind == 1) options.support = support.view();
    if (kind > 1) {
      options.support = Disc{static_cast<double>(random.below(shape.height)),
                             static_cast<double>(random.below(shape.width)), random.uniform(2, 30)};
    }
    if (chance())
      options.psf.origin = Point{0, random.below(psf_shape.height), random.below(psf_shape.width)};
    if (chance()) options.psf.normalize = chance() ? Normalize::none : Normalize::stack;

    // Light everywhere keeps the ratio far from a quotient of rounding errors.
    frame = random_stack(shape, seed + 1);
    for (float& pixel : frame.mutable_view().samples()) pixel = 40 + 60 * pixel;
    mask = random_stack(shape, seed + 2);
    for (float& value : mask.mutable_view().samples()) value = value < 0.1F ? 0 : 1;
    background = scaled(random_stack(shape, seed + 3), 20);
    if (chance()) options.mask = mask.view();
    if (chance()) options.saturation = 95.0F;
    if (chance()) options.camera = {.offset = 3.0F, .read_noise = 1.5F};
    options.background = 10.0F;
    if (chance()) options.background = background.view();
    if (chance()) options.background = Automatic{};
    options.method = std::array{Method::plain, Method::momentum, Method::fast}[random.below(3)];
    if (options.method != Method::fast && chance()) options.tv_weight = 0.005F;
    options.track_divergence = true;
  }

  [[nodiscard]] Plan plan(Views views) const {
    Options own = on_cpu(options);
    own.views = views;
    return {psf.view(), frame.shape(), own};
  }

  verify::Random random;
  Stack psf;
  Stack frame;
  Stack support;
  Stack mask;
  Stack background;
  Options options;
};

constexpr int kLayouts = 150;

/// Its PSF on a floor that is `haze` of the peak.
Stack hazy(const LightField& field, float haze) {
  Stack psf(field.psf.view());
  const float floor = haze * std::ranges::max(psf.view().samples());
  for (float& value : psf.mutable_view().samples()) value += floor;
  return psf;
}

}  // namespace

TEST_CASE(
    "Views are the full grid's operator and its adjoint, for any lenslets, support and boundary") {
  for (std::uint64_t seed = 0; seed < kLayouts; ++seed) {
    CAPTURE(seed);
    const RandomViews job(seed);
    Plan views = job.plan(Views::on);
    Plan full = job.plan(Views::off);
    REQUIRE(views.outline().views > 0);
    REQUIRE(full.outline().views == 0);
    const Stack volume = random_stack(full.volume_shape(), seed);
    const Stack image = views.project(volume);
    const Stack back = views.back_project(job.frame);
    // All of the light may miss a padded frame, so errors are measured against the most that a
    // pixel or a voxel could get. Two float32 transforms each leave a few 1e-7 of that.
    const auto depths = static_cast<double>(volume.shape().depth);
    const Normalize normalize = job.options.psf.normalize;
    const double gain = normalize == Normalize::none    ? verify::total(job.psf)
                        : normalize == Normalize::stack ? depths
                                                        : 1;
    CHECK(verify::compare(image, full.project(volume)).largest_error < 1e-6 * gain * depths);
    CHECK(verify::compare(back, full.back_project(job.frame)).largest_error < 1e-6 * gain * 100);
    // No term is negative, so each side is off by its operator's relative error, about 1e-7.
    const double gap =
        verify::inner_product(image, job.frame) - verify::inner_product(volume, back);
    CHECK(std::abs(gap) <
          1e-6 * (verify::inner_product(image, job.frame) + 100 * verify::total(volume)));
  }
}

TEST_CASE("Views give the full grid's volume and fit, with any options") {
  int lit = 0;
  for (std::uint64_t seed = 0; seed < kLayouts; ++seed) {
    CAPTURE(seed);
    const RandomViews job(seed);
    Plan views = job.plan(Views::on);
    Plan full = job.plan(Views::off);
    // Where all of the light misses the frame, rounding errors decide which pixels count as lit.
    const Stack ones = filled(full.volume_shape(), 1);
    if (verify::total(full.project(ones)) < 1e-3 * verify::total(ones)) continue;
    ++lit;
    const RunResult expected = full.run(job.frame, {4});
    const RunResult result = views.run(job.frame, {4});
    // As in the selftest, momentum and total variation amplify rounding.
    const bool amplifies = job.options.method != Method::plain || job.options.tv_weight > 0;
    CHECK(relative_l2(views.volume(), full.volume()) < (amplifies ? 1e-4 : kFloat64Tolerance));
    CHECK(result.saturated_pixels == expected.saturated_pixels);
    REQUIRE(result.divergence.size() == expected.divergence.size());
    CHECK(result.divergence.back() == Approx(expected.divergence.back()).epsilon(1e-4));
  }
  CHECK(lit > kLayouts * 9 / 10);
}

TEST_CASE("Views serve the conventions of other programs") {
  const Sample sample({.volume = {3, 120, 140}});
  const Options options{.psf = {.convention = GENERATE(Convention::tf, Convention::flfm)},
                        .views = Views::on};
  CHECK(sample.plan(options).outline().views > 1);
  CHECK(sample.error(options, {3}) < kFloat64Tolerance);
}

TEST_CASE(
    "Views are chosen for lenslets with a support, and not for a dense PSF or a whole frame") {
  LightField field;
  const PlanOutline outline = field.plan().outline();
  CHECK(outline.views == 9);
  CHECK(outline.batch == 8);
  CHECK(outline.grid.size() < field.simulation.frame_shape().size() / 8);

  SECTION("a dense PSF") { field.psf = hazy(field, 1e-4F); }
  SECTION("no support") { field.options.support = {}; }
  SECTION("a support nearly as large as the frame") { field.options.support = Disc{100, 120, 95}; }
  SECTION("--views off") { field.options.views = Views::off; }
  CHECK(field.plan().outline().views == 0);
  CHECK(field.plan().outline().batch == 1);
  field.options.views = Views::on;
  CHECK(field.plan().outline().views > 0);
}

TEST_CASE("A spot that jumps from depth to depth is still one view") {
  Stack psf({4, 400, 400});
  for_each_point({{}, {4, 2, 2}}, [&](Point at) {
    psf.mutable_view()(at.z, 80 + 200 * at.y + 12 * at.z, 100 + 200 * at.x) = 1;
  });
  CHECK(Plan(psf.view(), {1, 400, 400}, on_cpu({.support = Disc{200, 200, 60}})).outline().views ==
        4);
}

TEST_CASE("A spectrum runs on the views of its PSF, but the faintest haze in it is kept") {
  LightField field;
  const Stack frame = field.simulation.frame();
  const bool is_hazy = GENERATE(false, true);
  // Each pixel of this haze is as small as a rounding error, but together they are not.
  if (is_hazy) field.psf = hazy(field, 2e-7F);
  field.options.boundary = GENERATE(Boundary::wrap, Boundary::pad);
  Plan plan(transform_psf(planes_of(field.psf), field.options, frame.shape()), frame.shape(),
            field.options);
  CHECK(plan.outline().views == (is_hazy ? 0 : 9));
  plan.run(frame, {10});
  CHECK(relative_l2(plan.volume(), verify::reference_deconvolve(frame, field.psf, field.options,
                                                                {10})) < kFloat64Tolerance);
}

TEST_CASE("The model is the background where no view reaches") {
  LightField field;
  const Stack frame = field.simulation.frame();
  Stack models[2] = {Stack(frame.shape()), Stack(frame.shape())};
  for (const Views views : {Views::on, Views::off}) {
    field.options.views = views;
    Plan plan = field.plan();
    plan.start(frame);
    plan.iterate(2);
    PlanInternals::read_model(plan, models[views == Views::on ? 0 : 1].mutable_view());
  }
  CHECK(models[0].view().data[0] == 10);
  CHECK(relative_l2(models[0], models[1]) < kFloat64Tolerance);
}

TEST_CASE("Views are refused where they cannot be had") {
  const Sample stack({.volume = {6, 20, 20}, .model = Model::volume});
  CHECK_THROWS_WITH(stack.plan({.psf = {.model = Model::volume}, .views = Views::on}),
                    ContainsSubstring("no lenslets"));
  CHECK_THROWS_WITH(stack.plan({.psf = {.model = Model::volume, .trim = 0.01F}}),
                    ContainsSubstring("--psf-trim"));
  CHECK_THROWS_WITH(
      outline_plan({2, 8, 8}, {1, 8, 8}, {.cuda_engine = CudaEngine::fused, .views = Views::on}),
      ContainsSubstring("works on the full grid"));
}

TEST_CASE("A trim takes the light furthest from the spots, up to its share") {
  // Two spots with tails like a lens's, one a tenth as bright as the other.
  const Index side = GENERATE(50, 300);
  const float share = GENERATE(0.005F, 0.02F, 0.1F);
  const Point spots[] = {{0, side / 4, side / 4}, {0, side / 2, 3 * side / 4}};
  const auto distance = [&](Point at, int spot) {
    return std::hypot(static_cast<double>(at.y - spots[spot].y),
                      static_cast<double>(at.x - spots[spot].x));
  };
  Stack plane({1, side, side});
  for_each_point({{}, plane.shape()}, [&](Point at) {
    plane.mutable_view()(0, at.y, at.x) = static_cast<float>(
        std::pow(1 + distance(at, 0) / 3, -3.5) + 0.1 * std::pow(1 + distance(at, 1) / 3, -3.5));
  });
  Stack trimmed(plane.view());
  trim_psf_plane(trimmed.mutable_view(), share, Team(2));

  const double lost = 1 - verify::total(trimmed) / verify::total(plane);
  CHECK(lost <= share);
  CHECK(lost > 0.7 * share);
  double furthest_kept = 0;
  double nearest_zeroed = INFINITY;
  bool only_zeroes = true;
  for_each_point({{}, plane.shape()}, [&](Point at) {
    const float value = trimmed.view()(0, at.y, at.x);
    const double from_spot = std::min(distance(at, 0), distance(at, 1));
    only_zeroes = only_zeroes && (value == 0 || value == plane.view()(0, at.y, at.x));
    if (value == 0) nearest_zeroed = std::min(nearest_zeroed, from_spot);
    if (value != 0) furthest_kept = std::max(furthest_kept, from_spot);
  });
  CHECK(only_zeroes);
  // The chamfer distance is 8% from round. It is taken from the spot's rim, 4 pixels out, and each
  // end may be anywhere in a cell whose diagonal is 6.
  CHECK(furthest_kept < 1.08 * nearest_zeroed + 4 + 2 * 6);
  CHECK(nearest_zeroed > 2);
}

TEST_CASE("A trim turns a PSF with faint tails into views") {
  LightField field;
  const Stack frame = field.simulation.frame();
  const Stack exact = deconvolve(frame, field.psf, field.options);
  field.psf = hazy(field, 4e-6F);
  field.options.psf.trim = 0.01F;
  Plan plan = field.plan();
  CHECK(plan.outline().views == 9);
  plan.run(frame);
  CHECK(verify::correlation(plan.volume(), exact) > 0.999);
}

}  // namespace rldecon::test
