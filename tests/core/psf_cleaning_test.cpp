#include "src/solver/psf_cleaning.hpp"

#include <cmath>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/verify/random.hpp"
#include "tests/core/scenes.hpp"

namespace rldecon::test {
namespace {

constexpr float kCameraOffset = 100;

/// Whole counts, so that their sums are exact in any order. One pixel in 40 is lit, most of them
/// about as brightly as it takes to stand out.
Stack speckled_counts(Shape shape) {
  Stack stack(shape);
  verify::Random random{1};
  for (float& value : stack.mutable_view().samples()) {
    const auto light = random.below(40) == 0 ? random.below(70) : 0;
    value = kCameraOffset - 4 + static_cast<float>(random.below(9) + light);
  }
  return stack;
}

/// The rule as docs/method.md states it.
bool stands_out(StackView raw, Point at, Index reach, double noise) {
  double sum = 0;
  double pixels = 0;
  for_each_point(
      {{at.z, at.y - reach, at.x - reach}, {1, 2 * reach + 1, 2 * reach + 1}}, [&](Point near) {
        if (near.y < 0 || near.y >= raw.shape.height || near.x < 0 || near.x >= raw.shape.width)
          return;
        sum += raw(near.z, near.y, near.x) - kCameraOffset;
        pixels += 1;
      });
  return sum > 5 * noise * std::sqrt(pixels);
}

}  // namespace

TEST_CASE("Cleaning keeps the pixels that stand out, at every edge and on any number of threads") {
  const Shape shape = GENERATE(Shape{1, 331, 37}, Shape{9, 43, 21}, Shape{200, 2, 5},
                               Shape{1, 1, 300}, Shape{1, 300, 1});
  const double noise = GENERATE(0.0, 2.5813);
  CAPTURE(to_string(shape), noise);
  const Stack raw = speckled_counts(shape);
  Stack expected(shape);
  Index kept = 0;
  for_each_point({{}, shape}, [&](Point at) {
    if (!stands_out(raw, at, 1, noise) && !stands_out(raw, at, 3, noise)) return;
    expected.mutable_view()(at.z, at.y, at.x) = raw.view()(at.z, at.y, at.x) - kCameraOffset;
    ++kept;
  });
  REQUIRE(kept > 0);
  REQUIRE(kept < shape.size());
  for (const int threads : {1, 3}) {
    Stack cleaned(raw.view());
    remove_offset_and_noise(cleaned.mutable_view(), kCameraOffset, noise, Team(threads));
    CHECK(verify::same_bits(cleaned, expected));
  }
}

TEST_CASE("A raw PSF's spectrum has the same sums and origin on any number of threads") {
  Stack raw = speckled_counts({3, 400, 500});
  for (float& value : raw.mutable_view().samples()) value *= 0.37F;
  const auto spectrum_on = [&](int threads) {
    return transform_psf(
        planes_of(raw),
        {.psf = {.normalize = Normalize::none, .background = Automatic{}, .origin = Automatic{}},
         .threads = threads});
  };
  const SpectrumSource serial = spectrum_on(1);
  const SpectrumSource parallel = spectrum_on(5);
  CHECK(parallel.kernel_sums == serial.kernel_sums);
  CHECK(parallel.origin == serial.origin);
}

TEST_CASE("A tile's mean is that of its usable pixels, and a tile without any has none") {
  // Tiles are 5 x 5 here, and the last row and the last three columns belong to none.
  const Stack frame = speckled_counts({2, 41, 53});
  const bool masked = GENERATE(false, true);
  const auto is_usable = [&](Point at) {
    return !masked || (at.x >= 5 && (at.x + at.y + at.z) % 3 != 0);
  };
  std::vector<bool> usable;
  if (masked)
    for_each_point({{}, frame.shape()}, [&](Point at) { usable.push_back(is_usable(at)); });
  std::vector<float> expected;
  for_each_point({{}, {2, 8, 10}}, [&](Point tile) {
    double total = 0;
    int pixels = 0;
    for_each_point({{tile.z, 5 * tile.y, 5 * tile.x}, {1, 5, 5}}, [&](Point at) {
      total += is_usable(at) ? frame.view()(at.z, at.y, at.x) : 0;
      pixels += is_usable(at) ? 1 : 0;
    });
    if (pixels > 0) expected.push_back(static_cast<float>(total / pixels));
  });
  std::vector<float> means;
  measure::add_tile_means(frame, usable, means);
  CHECK(means == expected);
}

}  // namespace rldecon::test
