#include "src/convolve/cpu/line_plan.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>

#include "rldecon/error.hpp"

namespace rldecon::cpu {
namespace {

/// The fewest radices whose product is `length`, largest first; of those, the most even.
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are passes
std::optional<std::vector<int>> fewest_radices(int length, int largest) {
  if (length == 1) return std::vector<int>{};
  std::optional<std::vector<int>> best;
  for (const int radix : kernels::cpu::kPassRadices) {
    if (radix > largest || length % radix != 0) continue;
    auto rest = fewest_radices(length / radix, radix);
    if (!rest || (best && rest->size() + 1 >= best->size())) continue;
    rest->insert(rest->begin(), radix);
    best = std::move(rest);
  }
  return best;
}

std::vector<int> pass_radices(int length) {
  auto radices = fewest_radices(length, length);
  if (!radices) throw Error("no transform has the length " + std::to_string(length));
  return *radices;
}

/// The best of those that leave the fewest passes.
int best_turn_radix(int length) {
  return std::ranges::min(kernels::cpu::kTurnRadices, {}, [length](int radix) {
    return length % radix == 0 ? pass_radices(length / radix).size() : SIZE_MAX;
  });
}

/// The index that `position` holds after decimating in frequency by `radices`.
int unscrambled(int position, int length, const std::vector<int>& radices) {
  int index = 0;
  int weight = 1;
  for (const int radix : radices) {
    length /= radix;
    index += position / length * weight;
    position %= length;
    weight *= radix;
  }
  return index;
}

}  // namespace

LinePlan::LinePlan(int slow, int fast) {
  const int turn_radix = best_turn_radix(fast);
  const std::vector<int> slow_radices = pass_radices(slow);
  std::vector<int> fast_radices = pass_radices(fast / turn_radix);
  // The last pass is fastest at radix 8.
  if (const auto eight = std::ranges::find(fast_radices, 8); eight != fast_radices.end()) {
    std::rotate(eight, eight + 1, fast_radices.end());
  }
  add_passes(slow_radices, slow, fast);
  add_passes(fast_radices, fast, 1);
  steps_ = {passes_.data(), static_cast<int>(passes_.size()), turn_radix, slow * fast};

  fast_radices.push_back(turn_radix);
  natural_index_.reserve(static_cast<std::size_t>(steps_.length));
  for (int position = 0; position < steps_.length; ++position) {
    natural_index_.push_back(unscrambled(position / fast, slow, slow_radices) * fast +
                             unscrambled(position % fast, fast, fast_radices));
  }
}

void LinePlan::add_passes(const std::vector<int>& radices, int length, int run) {
  for (const int radix : radices) {
    auto& twiddles = twiddles_.emplace_back();
    for (int j = 0; j < length / radix; ++j) {
      for (int leg = 1; leg < radix; ++leg) {
        const double angle = -2 * std::numbers::pi * j * leg / length;
        twiddles.push_back(
            {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
      }
    }
    passes_.push_back({radix, length * run, run, twiddles.data()});
    length /= radix;
  }
}

}  // namespace rldecon::cpu
