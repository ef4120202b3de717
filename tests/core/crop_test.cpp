#include "src/solver/plan_internals.hpp"
#include "tests/core/light_fields.hpp"

namespace rldecon::test {
namespace {

/// Compares a plan whose crop reaches beyond its support with the same plan without the crop.
void check_crop_adds_zeros(StackView psf, StackView frame, Options options, const Box& crop) {
  Plan tight(psf, frame.shape, options);
  options.crop = crop;
  Plan wide(psf, frame.shape, options);
  const Shape shape = wide.volume_shape();
  REQUIRE(shape.plane_size() == crop.shape.plane_size());
  CHECK(wide.outline().corner == crop.corner);
  CHECK(wide.outline().grid == tight.outline().grid);
  CHECK(wide.outline().bytes == tight.outline().bytes);
  const auto moved = [](StackView volume, const Box& box) {
    return stack_of(
        box, [&](Point at) { return lies_in(volume.shape, at) ? volume(at.z, at.y, at.x) : 0; });
  };
  const Point shift = crop.corner - tight.outline().corner;
  const auto widened = [&](StackView volume) { return moved(volume, {shift, shape}); };

  tight.run(frame, {2});
  wide.run(frame, {2});
  const Stack tight_volume = tight.volume();
  const Stack expected = widened(tight_volume);
  REQUIRE(verify::total(expected) > 0);
  Stack volume = filled(shape, NAN);
  wide.read_volume_async(volume.mutable_view())();
  CHECK(verify::same_bits(volume, expected));
  CHECK(verify::same_bits(read_all(wide.volume_planes()), expected));
  const kernels::ResultView view = PlanInternals::result(wide, {{}, shape}).view;
  const auto seen_by_sinks = [&](Point at) {
    return view.at(at.z, static_cast<int>(at.y), static_cast<int>(at.x));
  };
  CHECK(verify::same_bits(stack_of({{}, shape}, seen_by_sinks), expected));
  CHECK(relative_l2(volume, verify::reference_deconvolve(frame, psf, options, {2})) <
        kFloat64Tolerance);

  CHECK(verify::same_bits(wide.back_project(frame), widened(tight.back_project(frame))));
  // Beside voxels beyond the crop, which start flat, far dimmer ones would drown in rounding.
  const double mean =
      verify::total(tight_volume) / static_cast<double>(tight_volume.shape().size());
  const Stack given = scaled(random_stack(shape, 3), static_cast<float>(2 * mean));
  CHECK(verify::same_bits(wide.project(given),
                          tight.project(moved(given, {-shift, tight.volume_shape()}))));
  for (const Start& start : {Start{given.view()}, Start{planes_of(given)}}) {
    wide.run(frame, {2, start});
    CHECK(relative_l2(wide.volume(), verify::reference_deconvolve(frame, psf, options,
                                                                  {2, start})) < kFloat64Tolerance);
  }
}

}  // namespace

TEST_CASE("A crop beyond a light field's support has the size asked, with zeros there") {
  const Sample sample({.volume = {3, 100, 120}, .background = 10});
  const Options options =
      on_cpu({.support = Disc{50, 60, 13}, .views = GENERATE(Views::on, Views::off)});
  const Box crop = GENERATE(Box{{0, 30, 35}, {1, 41, 50}}, Box{{0, 45, 2}, {1, 55, 60}},
                            Box{{0, 1, 70}, {1, 50, 9}});
  check_crop_adds_zeros(sample.psf, sample.frame, options, crop);
}

TEST_CASE("A crop may reach beyond a z-stack's support in depth too") {
  const Sample sample({.volume = {11, 26, 36},
                       .model = Model::volume,
                       .psf_shape = Shape{5, 9, 9},
                       .background = 10});
  const Stack support = stack_of({{}, sample.frame.shape()}, [](Point at) {
    return lies_in(Shape{4, 12, 15}, at - Point{3, 7, 10});
  });
  check_crop_adds_zeros(sample.psf, sample.frame,
                        on_cpu({.psf = {.model = Model::volume}, .support = support.view()}),
                        {{1, 2, 12}, {9, 22, 20}});
}

}  // namespace rldecon::test
