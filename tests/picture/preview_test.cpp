#include "src/picture/preview.hpp"

#include <cmath>
#include <vector>

#include "src/picture/colours.hpp"
#include "tests/support/catch.hpp"

namespace rldecon::picture {
namespace {

Index count_pixels(const Canvas& canvas, Colour colour) {
  Index count = 0;
  for (Index y = 0; y < canvas.height(); ++y) {
    for (Index x = 0; x < canvas.width(); ++x) count += canvas.at({x, y}) == colour ? 1 : 0;
  }
  return count;
}

Projections projections_of(const Stack& volume) {
  Projections projections(volume.shape());
  projections.add({}, volume);
  return projections;
}

TEST_CASE("a voxel shows at its place in all three views, in its depth's colour") {
  Stack volume({5, 6, 7});
  volume.mutable_view()(3, 1, 4) = 9;
  const Projections::Views views = projections_of(volume).views();
  const Colour hue = depth_hue(0.75F);
  CHECK(views.top.at({4, 1}) == hue);
  CHECK(views.front.at({4, 3}) == hue);
  CHECK(views.side.at({3, 1}) == hue);
  CHECK(count_pixels(views.top, Colour{}) == 6 * 7 - 1);
}

TEST_CASE("the brighter of two voxels in a line gives the colour") {
  Stack volume({2, 1, 1});
  volume.mutable_view()(0, 0, 0) = 2;
  volume.mutable_view()(1, 0, 0) = 1;
  CHECK(projections_of(volume).views().top.at({0, 0}) == depth_hue(0));
}

TEST_CASE("a wide volume is binned without losing a voxel, whatever parts it comes in") {
  Projections projections({1, 3, 3000});
  Stack part({1, 1, 5});
  part.mutable_view()(0, 0, 4) = 1;
  projections.add({0, 2, 2995}, part);
  const Canvas top = projections.views().top;
  REQUIRE(top.width() == 1000);
  CHECK(top.at({999, 0}) == grey(1));
  CHECK(top.at({998, 0}) == Colour{});
}

TEST_CASE("a preview grows by a plot when there is a divergence") {
  const Shape shape = GENERATE(Shape{1, 1, 1}, Shape{4, 9, 2049}, Shape{300, 5, 4});
  const Projections dark = projections_of(Stack(shape));
  const std::vector<double> divergence{5, 2, 1};
  CHECK(draw_preview(dark, {.divergence = divergence}).height() > draw_preview(dark).height());
  CHECK(draw_preview(dark).png().starts_with("\x89PNG"));
}

TEST_CASE("the plot is logarithmic, and leaves out what has no logarithm") {
  const std::vector<double> straight{1000, 100, 10};
  const std::vector<double> with_gap{1000, std::nan(""), 10};
  const std::vector<double> bent{1000, 505, 10};
  // An odd width of plot, so that the middle point is on a pixel.
  const Index width = 254;
  CHECK(plot_divergence(straight, width).png() != plot_divergence(bent, width).png());
  const Canvas expected = plot_divergence(with_gap, width);
  const Canvas actual = plot_divergence(straight, width);
  CHECK(count_pixels(actual, kPaper) == count_pixels(expected, kPaper));
  CHECK(actual.at({153, 70}) != kPaper);
}

TEST_CASE("drawing outside a canvas is left out") {
  Canvas canvas(4, 4);
  canvas.line({-3, -3}, {9, 9}, kInk);
  canvas.text({100, 0}, "far away");
  CHECK(count_pixels(canvas, kInk) == 4);
}

}  // namespace
}  // namespace rldecon::picture
