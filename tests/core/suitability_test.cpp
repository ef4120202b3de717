#include <cmath>

#include "src/base/box.hpp"
#include "tests/core/scenes.hpp"

// Data that a plan must take in its stride, and data that it must warn of.
namespace rldecon::test {
namespace {

const Options kStackModel{.psf = {.model = Model::volume}};

void add_blob(Stack& stack, Point centre, double sigma, double height = 1) {
  for_each_point({{}, stack.shape()}, [&](Point at) {
    const double widths = std::hypot(at.z - centre.z, at.y - centre.y, at.x - centre.x) / sigma;
    stack.mutable_view()(at.z, at.y, at.x) +=
        static_cast<float>(height * std::exp(-widths * widths / 2));
  });
}

Stack blob(Shape shape, Point centre, double sigma, double height = 1) {
  Stack stack(shape);
  add_blob(stack, centre, sigma, height);
  return stack;
}

Stack set_into(Shape shape, Point corner, StackView part) {
  Stack stack(shape);
  for_each_point({{}, part.shape}, [&](Point at) {
    stack.mutable_view()(corner.z + at.z, corner.y + at.y, corner.x + at.x) =
        part(at.z, at.y, at.x);
  });
  return stack;
}

/// The warnings of a plan that starts twice on `frame`, a line each.
std::string warnings_for(StackView psf, StackView frame, const Options& options = {}) {
  std::vector<std::string> warnings;
  Plan plan(psf, frame.shape, on_cpu(collecting(warnings, options)));
  plan.start(frame);
  plan.start(frame);
  CHECK(warnings.size() <= 1);
  return warnings.empty() ? "" : warnings.front();
}

}  // namespace

TEST_CASE("A uniform stack stays uniform under a PSF with a wide, faint haze") {
  Stack psf = blob({15, 31, 31}, {7, 15, 15}, 1);
  add_blob(psf, {7, 15, 15}, 8, 0.003);
  const Stack result = deconvolve(filled({5, 24, 24}, 300), psf, on_cpu(kStackModel), {50});
  const auto [least, most] = std::ranges::minmax(result.view().samples());
  CHECK(least > 297);
  CHECK(most < 303);
}

TEST_CASE("flfm with each plane normalised matches float64, from a spectrum too") {
  Sample sample({.volume = {3, 40, 48}});
  for (float& value : sample.psf.mutable_view().plane(1)) value *= 7;
  Options options{.psf = {.convention = Convention::flfm}};
  const Stack as_given = sample.solve(options, {3});
  options.psf.normalize = Normalize::plane;
  CHECK(sample.error(options, {3}) < kFloat64Tolerance);
  CHECK(relative_l2(sample.solve(options, {3}), as_given) > 0.1);

  Plan plan(transform_psf(planes_of(sample.psf), options), sample.frame.shape(), on_cpu());
  plan.run(sample.frame, {3});
  CHECK(relative_l2(plan.volume(), sample.solve(options, {3})) < kFloat64Tolerance);

  options.psf.normalize = Normalize::stack;
  CHECK_THROWS_WITH(sample.plan(options), ContainsSubstring("cancels"));
}

TEST_CASE("Whatever lies under the mask has no say, and NaN beside it is refused") {
  const float bad = GENERATE(NAN, INFINITY, -INFINITY, 1e30F);
  Sample sample({.volume = {3, 40, 40}});
  Stack mask = filled(sample.frame.shape(), 1);
  Stack dark = filled(sample.frame.shape(), 10);
  mask.mutable_view()(0, 20, 21) = 0;
  Options options =
      GENERATE_REF(Options{.background = dark.view()}, Options{.background = Automatic{}},
                   Options{.saturation = 5e3F, .support = Disc{20, 20, 3}});
  options.mask = mask.view();
  const Stack expected = sample.solve(options);
  sample.frame.mutable_view()(0, 20, 21) = dark.mutable_view()(0, 20, 21) = bad;
  CHECK(verify::same_bits(sample.solve(options), expected));
  // The support does not light this corner, which is no excuse.
  sample.frame.mutable_view()(0, 39, 38) = NAN;
  CHECK_THROWS_WITH(sample.solve(options), ContainsSubstring("NaN at plane 0, row 39, column 38"));
}

TEST_CASE("A NaN in one background plane must be masked on every slice") {
  const Shape shape{2, 6, 6};
  Stack mask = filled(shape, 1);
  Stack dark = filled({1, 6, 6}, 1);
  dark.mutable_view()(0, 2, 3) = NAN;
  mask.mutable_view()(0, 2, 3) = 0;
  const Options options{.psf = kStackModel.psf, .background = dark.view(), .mask = mask.view()};
  const auto solve = [&] {
    return deconvolve(filled(shape, 5), filled({1, 1, 1}, 1), on_cpu(options));
  };
  CHECK_THROWS_WITH(solve(), ContainsSubstring("the background has NaN"));
  mask.mutable_view()(1, 2, 3) = 0;
  CHECK(solve().view()(1, 4, 4) == Approx(4));
}

TEST_CASE("A PSF's zero border changes neither the plan's size nor the result") {
  const auto model = GENERATE(Model::light_field, Model::volume);
  const bool deep = model == Model::volume;
  const Sample sample(
      {.volume = {5, 29, 31}, .model = model, .psf_shape = Shape{5, 9, 11}, .fill_frame = true});
  const Point corner{deep ? 3 : 0, 9, 8};
  const Stack bordered = set_into({deep ? 11 : 5, 27, 27}, corner, sample.psf);
  Options options =
      GENERATE(Options{}, Options{.psf = {.origin = Automatic{}}},
               Options{.support = Disc{14, 14, 8}}, Options{.psf = {.background = 1e-4F}});
  options.psf.model = model;
  Plan tight = sample.plan(options);
  Plan plan(bordered.view(), sample.frame.shape(), on_cpu(options));
  CHECK(plan.outline().grid == tight.outline().grid);
  CHECK(plan.engine().bytes == tight.engine().bytes);
  const Point origin = tight.psf_origin();
  CHECK(plan.psf_origin() == Point{origin.z + corner.z, origin.y + corner.y, origin.x + corner.x});
  // The noise that cleaning finds depends on the border, so only a clean PSF gives the same result.
  if (options.psf.background.index() != 0) return;
  plan.run(sample.frame);
  tight.run(sample.frame);
  CHECK(verify::same_bits(plan.volume(), tight.volume()));
}

TEST_CASE("A PSF whose light is all to one side of its origin matches float64") {
  Sample sample({.volume = {2, 29, 31}, .fill_frame = true});
  sample.psf = set_into({2, 29, 31}, {0, 17, 3}, random_stack({2, 4, 5}, 3));
  CHECK(sample.plan().outline().boundary == Boundary::wrap);
  CHECK(sample.error({}, {5}) < kFloat64Tolerance);
  CHECK(sample.error({.boundary = Boundary::pad}, {5}) < kFloat64Tolerance);
}

TEST_CASE("Huge pixels are warned of once, with a level that saves the rest") {
  const Stack psf = blob({1, 9, 9}, {0, 4, 4}, 1);
  Stack frame = filled({1, 48, 48}, 120);
  frame.mutable_view()(0, 9, 2) = 3e7;
  CHECK(warnings_for(psf, frame).empty());
  CHECK(deconvolve(frame, psf, on_cpu()).view()(0, 30, 30) == Approx(120).epsilon(0.01));

  const float huge = GENERATE(4e9F, 1e30F);
  for_each_point({{0, 5, 5}, {1, 3, 3}},
                 [&](Point at) { frame.mutable_view()(0, at.y, at.x) = huge; });
  const std::string warning = warnings_for(psf, frame);
  const std::string flag = "--saturation ";
  REQUIRE_THAT(warning, ContainsSubstring(flag));
  const Options mended{.saturation = std::stof(warning.substr(warning.find(flag) + flag.size()))};
  CHECK(*mended.saturation > 65535);
  CHECK(warnings_for(psf, frame, mended).empty());
  CHECK(deconvolve(frame, psf, on_cpu(mended)).view()(0, 30, 30) == Approx(120).epsilon(0.01));
}

TEST_CASE("A smaller spike is warned of in the corner of a padded frame, where it does more harm") {
  const Stack psf = blob({1, 9, 9}, {0, 4, 4}, 1);
  Stack frame = filled({1, 48, 48}, 120);
  frame.mutable_view()(0, 0, 0) = 3e7;
  CHECK_THAT(warnings_for(psf, frame), ContainsSubstring("--saturation"));
  CHECK(warnings_for(psf, frame, {.boundary = Boundary::wrap}).empty());
  frame.mutable_view()(0, 0, 0) = 65535;
  CHECK(warnings_for(psf, frame).empty());
}

TEST_CASE("The skirts of a bead without noise are not taken for lost pixels") {
  CHECK(warnings_for(blob({1, 9, 9}, {0, 4, 4}, 1),
                     blob({1, 48, 48}, {0, 20, 20}, GENERATE(0.6, 2.0), 1e9))
            .empty());
}

TEST_CASE("An offset is warned of only if it is left in, with a support, and matters") {
  const Sample dim({.volume = {5, 96, 96}, .photons = 3000, .background = 100});
  const Disc disc = dim.simulation.disc();
  const auto said = [&](const Options& options) {
    return warnings_for(dim.psf, dim.frame, options);
  };
  CHECK_THAT(said({.support = disc}), ContainsSubstring("--background"));
  CHECK_THAT(said({.background = 30.0F, .support = disc}), ContainsSubstring("--background"));
  CHECK(said({}).empty());
  CHECK(said({.background = 100.0F, .support = disc}).empty());
  CHECK(said({.background = Automatic{}, .support = disc}).empty());
  const Sample bright({.volume = {5, 96, 96}});
  CHECK(warnings_for(bright.psf, bright.frame, {.support = disc}).empty());
}

TEST_CASE("A PSF off its centre is warned of, in any model") {
  const auto [model, depth] = GENERATE(table<Model, Index>(
      {{Model::volume, 9}, {Model::volume, 1}, {Model::light_field, 1}, {Model::light_field, 3}}));
  const Stack frame = filled({1, 16, 16}, 1);
  const auto said = [&, model = model, depth = depth](Index x,
                                                      const decltype(PsfOptions::origin)& origin) {
    return warnings_for(blob({depth, 40, 100}, {depth / 2, 20, x}, 1.4), frame,
                        {.psf = {.model = model, .origin = origin}});
  };
  CHECK_THAT(said(44, {}), ContainsSubstring("--psf-origin"));
  CHECK(said(44, Automatic{}).empty());
  CHECK(said(49, {}).empty());
}

TEST_CASE("A hot pixel does not put a PSF off its centre") {
  Stack psf = blob({1, 64, 64}, {0, 32, 32}, 1.4);
  psf.mutable_view()(0, 2, 3) = GENERATE(0.6F, 20.0F) * psf.view()(0, 32, 32);
  CHECK_THAT(warnings_for(psf, filled({1, 16, 16}, 1)), !ContainsSubstring("off its centre"));
}

TEST_CASE("A spot that crosses the centre with depth is not off centre") {
  Stack psf({3, 41, 41});
  for (Index z = 0; z < 3; ++z) psf.mutable_view()(z, 20, 5 + 15 * z) = 1;
  CHECK(warnings_for(psf, filled({1, 16, 16}, 1)).empty());
}

TEST_CASE("A PSF rolled to its corner is told from one of several beads") {
  Stack psf({1, 32, 32});
  for (const Index y : {0, 32}) {
    for (const Index x : {0, 32}) add_blob(psf, {0, y, x}, 1.5);
  }
  const Stack frame = filled(psf.shape(), 1);
  CHECK_THAT(warnings_for(psf, frame), ContainsSubstring("--psf-origin 0,0."));
  CHECK(warnings_for(psf, frame, {.psf = {.origin = Point{}}}).empty());
}

TEST_CASE("A second bead in a 3D PSF is warned of, but not a side lobe or a hot pixel") {
  const Stack frame = filled({4, 8, 8}, 1);
  Stack psf = blob({31, 41, 41}, {15, 20, 20}, 1.2);
  add_blob(psf, {15, 20, 26}, 1.2, 0.4);
  psf.mutable_view()(3, 4, 5) = 0.9F;
  CHECK(warnings_for(psf, frame, kStackModel).empty());
  add_blob(psf, GENERATE(Point{12, 8, 30}, Point{28, 20, 20}), 1.2, 0.3);
  CHECK_THAT(warnings_for(psf, frame, kStackModel), ContainsSubstring("several beads"));
}

TEST_CASE("No simulated scene brings a warning") {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    CAPTURE(seed);
    const Model model = seed % 6 == 5 ? Model::volume : Model::light_field;
    const Sample sample({.volume = {1 + static_cast<Index>(seed % 7), 90, 120},
                         .model = model,
                         .seed = seed,
                         .lenslets = 1 + static_cast<int>(seed % 4)});
    Options options{.psf = {.model = model}, .background = 10.0F};
    if (model == Model::light_field) options.support = sample.simulation.disc();
    CHECK(warnings_for(sample.psf, sample.frame, options).empty());
  }
}

}  // namespace rldecon::test
