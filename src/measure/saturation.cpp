#include "src/measure/saturation.hpp"

#include <utility>

namespace rldecon::measure {

void Saturation::add_high(double sample) {
  if (sample > highest_.value) {
    second_ = std::exchange(highest_, {sample, 0});
  } else if (sample < highest_.value && sample > second_.value) {
    second_ = {sample, 0};
  }
  ++(sample == highest_.value ? highest_ : second_).count;
}

bool Saturation::is_clipped() const {
  // One sample could have landed on a camera's full scale by chance.
  for (const int bits : {8, 10, 11, 12, 13, 14, 15, 16}) {
    if (is_full_scale(bits) && highest_.count > (bits > 8 ? 1 : 2 * second_.count)) return true;
  }
  // After an offset or a gain, clipping can be at any level. The brightest level of real light is
  // among the rarest, so it shows as a pile-up. A mask has only two levels.
  constexpr Index kLeastPile = 16;
  return second_.value > lowest_ && highest_.count >= kLeastPile * second_.count;
}

}  // namespace rldecon::measure
