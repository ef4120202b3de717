#include "src/formats/hyperstack.hpp"

#include "rldecon/error.hpp"
#include "src/formats/plane_reader.hpp"
#include "tests/support/catch.hpp"

namespace rldecon::io {
namespace {

/// Every sample of a plane is 100 times the plane's index, plus 10 y, plus x.
class CountingReader final : public PlaneReader {
 public:
  void read(Index plane, Window window, const Samples& samples) override {
    samples.visit([&](auto span) {
      for (Index i = 0; i < std::ssize(span); ++i) {
        const Index y = window.top + i / window.width;
        span[i] = static_cast<float>(100 * plane + 10 * y + window.left + i % window.width);
      }
    });
  }
};

Hyperstack counting(const std::string& names, const std::vector<Index>& shape, Reading reading,
                    const Selection& selection = {}) {
  DatasetInfo info{.name = "in.tif"};
  for (std::size_t i = 0; i < shape.size(); ++i) info.axes.push_back({names[i], shape[i]});
  return {std::make_shared<Dataset>(info, std::make_unique<CountingReader>()), reading, selection};
}

float voxel_at(const Hyperstack& stack, Slot slot, Point point) {
  float voxel = -1;
  stack.read_box(slot, point, {&voxel, {}});
  return voxel;
}

TEST_CASE("one axis counts frames or depths, as the caller needs") {
  const std::string names = GENERATE("QYX", "IYX", "ZYX", "TYX");
  CHECK(counting(names, {3, 4, 5}, Reading::frames).dimensions() == Dimensions{3, 1, {1, 4, 5}});
  CHECK(counting(names, {3, 4, 5}, Reading::stack).dimensions() == Dimensions{1, 1, {3, 4, 5}});
  CHECK(counting(names, {3, 4, 5}, Reading::volumes).dimensions().frames ==
        (names == "TYX" ? 3 : 1));
}

TEST_CASE("a hyperstack's planes are found in any order of axes") {
  const Selection all{.all_channels = true};
  CHECK(voxel_at(counting("TZCYX", {2, 3, 4, 5, 6}, Reading::volumes, all), {1, 3}, {1, 4, 2}) ==
        1942);
  CHECK(voxel_at(counting("CZTYX", {4, 3, 2, 5, 6}, Reading::volumes, all), {1, 3}, {1, 4, 2}) ==
        2142);
  CHECK(voxel_at(counting("TYXS", {2, 5, 6, 3}, Reading::frames, {.channel = 2}), {1, 0},
                 {0, 4, 2}) == 542);
}

TEST_CASE("an ambiguous file is refused with what was found and the flag that settles it") {
  CHECK_THROWS_WITH(
      counting("CYX", {3, 4, 5}, Reading::frames),
      "in.tif: found [3, 4, 5] (CYX), with 3 channels; pick one with --channel (0 to 2)");
  CHECK_THROWS_WITH(counting("CYX", {3, 4, 5}, Reading::frames, {.channel = 3}),
                    ContainsSubstring("no --channel 3"));
  CHECK_THROWS_WITH(counting("QQYX", {2, 3, 4, 5}, Reading::volumes),
                    ContainsSubstring("--axes TZYX"));
  CHECK_THROWS_WITH(counting("TZYX", {2, 3, 4, 5}, Reading::frames),
                    ContainsSubstring("--model volume"));
  CHECK_THROWS_WITH(counting("TZYX", {2, 3, 4, 5}, Reading::stack, {.axes_flag = "--psf-axes"}),
                    ContainsSubstring("--psf-axes CZYX"));
  CHECK_THROWS_WITH(counting("TRYX", {2, 3, 4, 5}, Reading::frames), ContainsSubstring("in.tif:0"));
  CHECK_THROWS_WITH(counting("QYX", {64, 64, 3}, Reading::frames), ContainsSubstring("--axes YXC"));
  CHECK_THROWS_WITH(counting("QYX", {2, 4, 5}, Reading::frames, {.axes = "TZYX"}),
                    ContainsSubstring("does not fit"));
}

TEST_CASE("many channels and nothing else may be mislabelled planes") {
  CHECK(counting("CYX", {3, 4, 5}, Reading::stack, {.all_channels = true}).dimensions().channels ==
        3);
  CHECK_THROWS_WITH(counting("CYX", {41, 4, 5}, Reading::stack, {.all_channels = true}),
                    ContainsSubstring("--axes TYX, ZYX or CYX"));
  CHECK(counting("CYX", {41, 4, 5}, Reading::stack, {.all_channels = true, .axes = "CYX"})
            .dimensions()
            .channels == 41);
}

TEST_CASE("named axes replace the file's, and may merge or move") {
  const Hyperstack merged = counting("TZYX", {2, 3, 4, 5}, Reading::frames, {.axes = "ttyx"});
  CHECK(merged.dimensions().frames == 6);
  CHECK(voxel_at(merged, {4, 0}, {0, 1, 2}) == 412);

  const Hyperstack moved = counting("QYX", {4, 5, 3}, Reading::stack, {.axes = "YXZ"});
  CHECK(moved.dimensions().volume == Shape{3, 4, 5});
  CHECK(voxel_at(moved, {}, {2, 3, 4}) == 342);

  const Hyperstack colours = counting("YXS", {4, 5, 3}, Reading::stack, {.axes = "ZYX"});
  CHECK(colours.dimensions().volume == Shape{4, 5, 3});
  CHECK(voxel_at(colours, {}, {3, 4, 2}) == 234);
}

TEST_CASE("a read outside a hyperstack is refused") {
  const Hyperstack stack = counting("ZYX", {3, 4, 5}, Reading::stack);
  CHECK_THROWS_AS(voxel_at(stack, {1, 0}, {}), InputError);
  CHECK_THROWS_AS(voxel_at(stack, {}, {3, 0, 0}), InputError);
  CHECK_THROWS_AS(voxel_at(stack, {}, {0, 0, 5}), InputError);
}

}  // namespace
}  // namespace rldecon::io
