#include <algorithm>
#include <random>
#include <vector>

#include "src/job/output_names.hpp"
#include "src/job/steps.hpp"
#include "src/job/tiling.hpp"
#include "tests/support/catch.hpp"

namespace rldecon::job {
namespace {

/// Whether a core keeps `margin` from each end of its region that is not an end of the stack.
bool keeps_margin(Index core, Index core_length, Index region, Index region_length, Index stack,
                  Index margin) {
  return region >= 0 && region + region_length <= stack &&
         region <= std::max<Index>(0, core - margin) &&
         region + region_length >= std::min(stack, core + core_length + margin);
}

bool keeps_margins(const Tile& tile, Shape stack, Point margin) {
  const auto& [region, core] = tile;
  return keeps_margin(core.corner.z, core.shape.depth, region.corner.z, region.shape.depth,
                      stack.depth, margin.z) &&
         keeps_margin(core.corner.y, core.shape.height, region.corner.y, region.shape.height,
                      stack.height, margin.y) &&
         keeps_margin(core.corner.x, core.shape.width, region.corner.x, region.shape.width,
                      stack.width, margin.x);
}

void add_to_box(MutableStackView counts, const Box& box, float amount) {
  for (Index z = 0; z < box.shape.depth; ++z) {
    for (Index y = 0; y < box.shape.height; ++y) {
      for (Index x = 0; x < box.shape.width; ++x) {
        counts(box.corner.z + z, box.corner.y + y, box.corner.x + x) += amount;
      }
    }
  }
}

TEST_CASE("tiles cover what is wanted exactly once, and keep their margins") {
  std::mt19937 random(GENERATE(range(0U, 40U)));
  const auto up_to = [&](Index most) { return static_cast<Index>(random() % (most + 1)); };
  const Shape stack{5 + up_to(20), 20 + up_to(50), 20 + up_to(50)};
  const Point corner{up_to(2), up_to(8), up_to(8)};
  const Box wanted{corner,
                   {stack.depth - corner.z - up_to(2), stack.height - corner.y - up_to(8),
                    stack.width - corner.x - up_to(8)}};
  const Point margin{up_to(3), up_to(4), up_to(4)};
  const Index limit = 5000 + up_to(5000);
  const Tiling tiling =
      plan_tiles(stack, wanted, margin, [&](Shape region) { return region.size() <= limit; });

  CHECK(tiling.region.size() <= limit);
  Stack counts(stack);
  add_to_box(counts.mutable_view(), wanted, -1);
  for (const Tile& tile : tiling.tiles) {
    REQUIRE(tile.region.shape == tiling.region);
    REQUIRE(keeps_margins(tile, stack, margin));
    add_to_box(counts.mutable_view(), tile.core, 1);
  }
  CHECK(std::ranges::count(counts.view().samples(), 0.0F) == stack.size());
}

TEST_CASE("a thin stack is not cut in depth") {
  const Shape stack{20, 500, 500};
  const auto fits = [](Shape region) { return region.size() <= 1'000'000; };
  CHECK(plan_tiles(stack, {{}, stack}, {8, 8, 8}, fits).region.depth == 20);
}

TEST_CASE("when no tile fits, the smallest is named") {
  const Shape stack{20, 500, 500};
  const Tiling tiling = plan_tiles(stack, {{}, stack}, {30, 30, 30}, [](Shape) { return false; });
  CHECK(tiling.tiles.empty());
  CHECK(tiling.region.depth == 20);
  CHECK(tiling.region.width < 90);
}

/// "c3 w4 W5": cold or warm, in capitals if it is written, and the frame's number.
std::string spell_steps(const std::vector<Index>& positions, bool warm_start, Index lead_in = 0,
                        std::size_t frames = 20) {
  std::vector<Frame> selected(frames);
  for (Index number = 0; Frame & frame : selected) frame.number = number++;
  std::vector<FrameRecord> records(positions.size());
  std::vector<FrameRecord*> pending;
  for (const Index position : positions) {
    pending.push_back(&records[pending.size()]);
    pending.back()->position = position;
  }
  Steps steps(pending, selected, warm_start, lead_in);
  std::string text;
  while (const Step* step = steps.take()) {
    const char* letters = step->record != nullptr ? "CW" : "cw";
    text += letters[step->warm ? 1 : 0] + std::to_string(step->frame.number) + " ";
  }
  return text;
}

TEST_CASE("a warm start leads into each gap with the frames before it") {
  CHECK(spell_steps({0, 1, 4, 12}, false) == "C0 C1 C4 C12 ");
  CHECK(spell_steps({0, 1, 4, 12}, true) == "C0 W1 w2 w3 W4 c9 w10 w11 W12 ");
  CHECK(spell_steps({1}, true) == "c0 W1 ");
}

TEST_CASE("a lead-in before the first frame goes through the recording's mirror image") {
  CHECK(spell_steps({0, 1}, true, 4) == "c4 w3 w2 w1 W0 W1 ");
  CHECK(spell_steps({2, 12}, true, 4) == "c2 w1 w0 w1 W2 c8 w9 w10 w11 W12 ");
  CHECK(spell_steps({0}, true, 5, 3) == "c1 w0 w1 w2 w1 W0 ");
  CHECK(spell_steps({0}, true, 2, 1) == "c0 w0 W0 ");
  CHECK(spell_steps({0, 1}, false, 4) == "C0 C1 ");
}

TEST_CASE("an output is named after its input") {
  const auto name = [](const std::string& input, Index frames, const std::string& extension = {}) {
    return output_name({.name = input, .dimensions = {.frames = frames}}, 7, extension);
  };
  CHECK(name("raw/f7.tif", 1) == "f7.tif");
  CHECK(name("a.b.OME.TIFF", 8) == "a.b_0007.OME.TIFF");
  CHECK(name("a.ome.tif", 1, ".h5") == "a.h5");
  CHECK(name("movie.lsm", 100'001) == "movie_000007.tif");
  CHECK(name("planes/", 1) == "planes.tif");
}

}  // namespace
}  // namespace rldecon::job
