#include "src/solver/plan_internals.hpp"
#include "tests/core/light_fields.hpp"

// Pixels that are left out of the fit: masked, hot, saturated, or zeros that are ignored.
namespace rldecon::test {
namespace {

/// As in the selftest, momentum amplifies rounding.
double tolerance_of(Method method) { return method == Method::plain ? kFloat64Tolerance : 1e-4; }

/// Tissue that fills a z-stack, and a wedge that a deskew would leave empty.
struct Wedge {
  Shape shape{8, 30, 36};
  Stack psf = stack_of({{-2, -3, -3}, {5, 7, 7}}, [](Point at) {
    return std::exp(-static_cast<double>(at.z * at.z + at.y * at.y + at.x * at.x) / 3);
  });
  Stack mask = stack_of({{}, shape}, [](Point at) { return at.x > 6 + 2 * at.z; });
  Stack noise = random_stack(shape, 5);
  Stack frame =
      stack_of({{}, shape}, [&](Point at) { return 80 + 40 * noise.view()(at.z, at.y, at.x); });
  Stack deskewed = inside(frame);
  Options options = on_cpu({.psf = {.model = Model::volume}, .boundary = Boundary::wrap});

  [[nodiscard]] Stack inside(StackView stack) const {
    return stack_of({{}, shape}, [&](Point at) {
      return stack(at.z, at.y, at.x) * mask.view()(at.z, at.y, at.x);
    });
  }
  [[nodiscard]] Plan plan() const { return {psf.view(), shape, options}; }
  [[nodiscard]] Stack solve(StackView pixels, const RunOptions& run) const {
    return deconvolve(pixels, psf, options, run);
  }
  [[nodiscard]] double error(StackView pixels, const RunOptions& run) const {
    return relative_l2(solve(pixels, run), verify::reference_deconvolve(pixels, psf, options, run));
  }
};

}  // namespace

TEST_CASE("A mask that nearly hides voxels matches float64, from any start") {
  Wedge wedge;
  wedge.options.mask = wedge.mask.view();
  wedge.options.method = GENERATE(Method::plain, Method::fast);
  if (GENERATE(false, true)) {
    wedge.options.saturation = 115.0F;
    wedge.options.camera.hot_pixels = {{0, 4, 30}};
    wedge.options.support = Disc{15, 16, 11};
  }
  const Start start = GENERATE(Start{}, Start{30.0F}, Start{1e12F});
  CAPTURE(to_string(*wedge.options.method), wedge.options.saturation.has_value(), start.index());
  Plan plan = wedge.plan();
  plan.start(wedge.frame);
  REQUIRE(PlanInternals::mask_damps_voxels(plan));
  CHECK(wedge.error(wedge.frame, {6, start}) < tolerance_of(*wedge.options.method));
}

TEST_CASE("A run under a mask goes on from its own volume as if it had not stopped") {
  Wedge wedge;
  wedge.options.mask = wedge.mask.view();
  const Stack half = wedge.solve(wedge.frame, {3});
  const Start start = GENERATE(false, true) ? Start{half.view()} : Start{planes_of(half)};
  CHECK(relative_l2(wedge.solve(wedge.frame, {3, start}), wedge.solve(wedge.frame, {6})) <
        kFloat64Tolerance);
  CHECK(wedge.error(wedge.frame, {3, scaled(half, 1e9F).view()}) < kFloat64Tolerance);
}

TEST_CASE("A field stop matches float64 on views and on the full grid, as a mask or as zeros") {
  const Simulation simulation({.volume = {3, 100, 120}});
  const Stack psf = read_all(simulation.psf());
  Stack frame = simulation.frame();
  Options options = on_cpu({.background = 10.0F, .support = simulation.disc()});
  Plan lighting(psf.view(), frame.shape(), options);
  const Stack reach = lighting.project(filled(lighting.volume_shape(), 1));
  const float rim = 0.7F * std::ranges::max(reach.view().samples());
  const Stack stop =
      stack_of({{}, frame.shape()}, [&](Point at) { return reach.view()(0, at.y, at.x) > rim; });
  options.ignore_zeros = GENERATE(false, true);
  if (options.ignore_zeros) {
    for (Index i = 0; i < frame.shape().size(); ++i)
      frame.mutable_view().data[i] *= stop.view().data[i];
  } else {
    options.mask = stop.view();
  }
  options.views = GENERATE(Views::on, Views::off);
  options.method = GENERATE(Method::plain, Method::fast);
  Plan plan(psf.view(), frame.shape(), options);
  plan.run(frame, {6});
  REQUIRE(PlanInternals::mask_damps_voxels(plan));
  CHECK(relative_l2(plan.volume(), verify::reference_deconvolve(frame, psf, options, {6})) <
        tolerance_of(*options.method));
}

TEST_CASE("A mask makes no spikes, and leaves a volume that fits as it is") {
  Wedge wedge;
  for (float& value : wedge.psf.mutable_view().samples()) value *= value;
  wedge.options.method = GENERATE(Method::plain, Method::momentum, Method::fast);
  if (wedge.options.method != Method::fast) wedge.options.tv_weight = GENERATE(0.0F, 0.005F);
  CAPTURE(to_string(*wedge.options.method), wedge.options.tv_weight);
  wedge.options.mask = wedge.mask.view();
  // On a flat volume, total variation amplifies rounding from its second step on.
  const Stack flat = wedge.solve(filled(wedge.shape, 100), {wedge.options.tv_weight > 0 ? 1 : 5});
  const auto is_flat = [](float value) { return value == 0 || std::abs(value - 100) < 0.1; };
  CHECK(std::ranges::all_of(flat.view().samples(), is_flat));

  // The voxels under the wedge can explain a bright edge only by being far brighter. With s under
  // 1e-3, a step may add at most 1% of r - 1, so 50 plain ones cannot double them.
  for_each_point({{}, wedge.shape}, [&](Point at) {
    if (at.x == 7 + 2 * at.z) wedge.frame.mutable_view()(at.z, at.y, at.x) *= 2;
  });
  const Stack sensitivity = wedge.plan().back_project(wedge.mask);
  const auto peak_far_under_wedge = [&](StackView volume) {
    float peak = 0;
    for (Index i = 0; i < wedge.shape.size(); ++i) {
      if (sensitivity.view().data[i] < 1e-3) peak = std::max(peak, volume.data[i]);
    }
    return peak;
  };
  const int iterations = wedge.options.method == Method::plain ? 40 : 10;
  const float damped = peak_far_under_wedge(wedge.solve(wedge.frame, {iterations}));
  CHECK(damped > 0);
  CHECK(damped < 200);
  // The same pixels, left out as saturated, have no such limit.
  wedge.options.mask.reset();
  wedge.options.saturation = 1e4F;
  for (Index i = 0; i < wedge.shape.size(); ++i) {
    if (wedge.mask.view().data[i] == 0) wedge.frame.mutable_view().data[i] = 1e4;
  }
  CHECK(peak_far_under_wedge(wedge.solve(wedge.frame, {iterations})) > 2 * damped);
}

TEST_CASE("Total variation divides a step under a mask as it does any other") {
  Wedge wedge;
  // Five rows hide no voxel wholly, so that all have the same neighbours.
  wedge.mask = stack_of({{}, wedge.shape}, [](Point at) { return at.y > 4; });
  const auto divisors = [&](std::optional<StackView> mask) {
    wedge.options.mask = mask;
    wedge.options.tv_weight = 0;
    Stack plain = wedge.solve(wedge.frame, {1, wedge.frame.view()});
    wedge.options.tv_weight = 0.05F;
    const Stack smooth = wedge.solve(wedge.frame, {1, wedge.frame.view()});
    for (Index i = 0; i < wedge.shape.size(); ++i)
      plain.mutable_view().data[i] /= smooth.view().data[i];
    return plain;
  };
  const Stack expected = divisors({});
  REQUIRE(relative_l2(expected, filled(wedge.shape, 1)) > 0.01);
  CHECK(relative_l2(divisors(wedge.mask.view()), expected) < 1e-6);
}

TEST_CASE("A mask elsewhere makes no hole in a saturated region") {
  Wedge wedge;
  const Stack bead = stack_of({{}, wedge.shape}, [](Point at) {
    return at == Point{4, 15, 26} ? 1e6 : 10;
  });
  const Stack frame = wedge.plan().project(bead);
  wedge.options.saturation = 300.0F;
  const float unmasked = wedge.solve(frame, {20}).view()(4, 15, 26);
  REQUIRE(unmasked > 1000);
  wedge.options.camera.hot_pixels = {{0, 2, 3}};
  Plan plan = wedge.plan();
  plan.run(frame, {20});
  CHECK_FALSE(PlanInternals::mask_damps_voxels(plan));
  CHECK(plan.volume().view()(4, 15, 26) == Approx(unmasked).epsilon(0.01));
}

TEST_CASE("Ignored zeros are a mask of each frame's own, and are 0 in a z-stack's result") {
  Wedge wedge;
  wedge.options.method = GENERATE(Method::plain, Method::momentum, Method::fast);
  if (GENERATE(false, true)) {
    wedge.options.boundary = Boundary::pad;
    wedge.options.saturation = 118.0F;
    wedge.options.camera = {.offset = 20.0F, .read_noise = 2};
    wedge.options.background = Automatic{};
  }
  Wedge masked;
  masked.options = wedge.options;
  masked.options.mask = wedge.mask.view();
  const Stack expected = wedge.inside(masked.solve(wedge.frame, {4}));
  const Stack whole = wedge.solve(wedge.frame, {1});

  wedge.options.ignore_zeros = true;
  Plan plan = wedge.plan();
  for (int round = 0; round < 2; ++round) {
    plan.run(wedge.deskewed, {4});
    CHECK(verify::same_bits(plan.volume(), expected));
    plan.run(wedge.frame, {1});
    CHECK(relative_l2(plan.volume(), whole) < kFloat64Tolerance);
  }
  plan.run(Stack(wedge.shape), {4});
  CHECK(verify::same_bits(plan.volume(), Stack(wedge.shape)));
  CHECK(plan.engine().bytes <= plan.outline().bytes);
}

TEST_CASE("Ignored zeros match float64 in a crop, also as the sinks see it") {
  Wedge wedge;
  wedge.options.ignore_zeros = true;
  wedge.options.crop = Box{{2, 3, 5}, {5, 20, 24}};
  CHECK(wedge.error(wedge.deskewed, {6}) < kFloat64Tolerance);
  Plan plan = wedge.plan();
  plan.run(wedge.deskewed, {2});
  const Stack volume = plan.volume();
  const Box part{{1, 2, 3}, {3, 9, 15}};
  const kernels::ResultView view = PlanInternals::result(plan, part).view;
  CHECK(verify::same_bits(
      stack_of(
          {{}, part.shape},
          [&](Point at) { return view.at(at.z, static_cast<int>(at.y), static_cast<int>(at.x)); }),
      stack_of(part, [&](Point at) { return volume.view()(at.z, at.y, at.x); })));
}

}  // namespace rldecon::test
