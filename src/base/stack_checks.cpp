#include "src/base/stack_checks.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "rldecon/error.hpp"
#include "src/base/box.hpp"
#include "src/base/team.hpp"

namespace rldecon {
namespace {

/// These keep every index along a line within 32 bits, and every size in bytes within 64.
constexpr Index kLongestSide = Index{1} << 20;
constexpr Index kMostRows = Index{1} << 26;
constexpr Index kMostVoxels = Index{1} << 40;

}  // namespace

void require(bool condition, const std::string& complaint) {
  if (!condition) throw InputError(complaint);
}

void check_shape(Shape shape, const std::string& what) {
  const auto [shortest, longest] = std::minmax({shape.depth, shape.height, shape.width});
  require(shortest > 0, what + " is empty: its shape is " + to_string(shape));
  require(longest <= kLongestSide && shape.depth * shape.height <= kMostRows &&
              shape.size() <= kMostVoxels,
          what + " is too large at " + to_string(shape) +
              ": the limits are 2^20 a side, 2^26 rows and 2^40 voxels");
}

void check_finite(StackView stack, const std::string& what, Index first_plane, int threads,
                  const std::function<bool(Index)>& is_masked) {
  const std::span<const float> samples = stack.samples();
  std::atomic<bool> any_bad = false;
  Team(threads).for_each_range(std::ssize(samples), 1, [&](Index first, Index end) {
    // This loop vectorises, and a search does not. Only an exponent of all ones carries into the
    // sign.
    constexpr std::uint32_t kExponent = 0x7F800000;
    constexpr std::uint32_t kExponentUnit = 0x00800000;
    std::uint32_t carries = 0;
    for (const float value : samples.subspan(first, end - first)) {
      carries |= (std::bit_cast<std::uint32_t>(value) & kExponent) + kExponentUnit;
    }
    if (carries > INT32_MAX) any_bad = true;
  });
  if (!any_bad) return;

  const auto bad = std::ranges::find_if(samples, [&](const float& value) {
    return !std::isfinite(value) && !(is_masked && is_masked(&value - stack.data));
  });
  if (bad == samples.end()) return;
  const auto [z, y, x] = point_in(stack.shape, bad - samples.begin());
  throw InputError(what + " has " + (std::isnan(*bad) ? "NaN" : "Inf") + " at plane " +
                   std::to_string(first_plane + z) + ", row " + std::to_string(y) + ", column " +
                   std::to_string(x) + ". Replace it with a finite value.");
}

std::string named(const std::string& name, const std::string& what) {
  return name.empty() ? what : name + ": " + what;
}

}  // namespace rldecon
