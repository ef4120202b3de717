#include <cmath>
#include <limits>

#include "rldecon/error.hpp"
#include "src/verify/benchmark.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/selftest.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracles.hpp"

namespace rldecon::verify {
namespace {

StackView two_planes(const std::vector<float>& samples) { return {samples.data(), {2, 1, 2}}; }

TEST_CASE("The worse of two errors is NaN if either is") {
  CHECK(worse(1, 2) == 2);
  CHECK(worse(2, 1) == 2);
  CHECK(std::isnan(worse(NAN, 1)));
  CHECK(std::isnan(worse(1, NAN)));
}

TEST_CASE("A comparison finds the largest error and the worst plane") {
  const Difference difference = compare(two_planes({30, 42, 3, 3}), two_planes({30, 40, 3, 4}));
  CHECK(difference.relative_l2 == Approx(std::sqrt(5.0 / 2525)));
  CHECK(difference.largest_error == 2);
  CHECK(difference.largest_error_at == Point{0, 0, 1});
  CHECK(difference.worst_plane == 1);
  CHECK(difference.worst_plane_relative_l2 == Approx(0.2));
}

TEST_CASE("Nothing that is not finite passes a comparison") {
  const float bad = GENERATE(std::numeric_limits<float>::quiet_NaN(), HUGE_VALF);
  const Difference difference = compare(two_planes({1, bad, bad, 4}), two_planes({1, bad, 3, 4}));
  CHECK(std::isinf(difference.relative_l2));
  CHECK(difference.non_finite_actual == 2);
  CHECK(difference.non_finite_expected == 1);
}

TEST_CASE("Only zeros are close to zeros") {
  CHECK(relative_l2(two_planes({0, 0, 0, 0}), two_planes({0, 0, 0, 0})) == 0);
  CHECK(std::isinf(relative_l2(two_planes({0, 0, 1e-20F, 0}), two_planes({0, 0, 0, 0}))));
  CHECK_THROWS_AS(compare(Stack({1, 2, 3}), Stack({1, 3, 2})), InputError);
}

TEST_CASE("Correlation ignores scale and offset") {
  CHECK(correlation(two_planes({1, 2, 3, 5}), two_planes({12, 14, 16, 20})) == Approx(1));
  CHECK(correlation(two_planes({1, 2, 3, 4}), two_planes({1, 3, 2, 4})) == Approx(0.8));
}

TEST_CASE("A summary has the median, mean, sample deviation and range") {
  const Summary summary = summarize({9, 1, 2, 4});
  CHECK(summary.median == 3);
  CHECK(summary.mean == 4);
  CHECK(summary.deviation == Approx(std::sqrt(38.0 / 3)));
  CHECK(summary.minimum == 1);
  CHECK(summary.maximum == 9);
  CHECK(summarize({7}).deviation == 0);
  CHECK(summarize({}).count == 0);
}

TEST_CASE("A check fails above its tolerance, and on NaN") {
  CHECK(Check{.error = 1e-5, .tolerance = 1e-5}.passed());
  CHECK_FALSE(Check{.error = 2e-5, .tolerance = 1e-5}.passed());
  CHECK(to_string(Check{.error = std::nan(""), .tolerance = 1}).starts_with("FAIL"));
}

TEST_CASE("A benchmark times each iteration and counts the bytes that it must move") {
  const BenchmarkResult result = benchmark(
      {.volume = {3, 16, 20}, .options = {.device = {DeviceKind::cpu}}, .warm_iterations = 4});
  CHECK(result.warm.count == 4);
  CHECK(result.warm.minimum > 0);
  CHECK(result.least_traffic_bytes == 3 * 16 * (20 * 2 * 4 + 11 * 8));
}

}  // namespace
}  // namespace rldecon::verify
