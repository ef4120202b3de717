#pragma once

#include <cmath>
#include <span>

#include "rldecon/stack.hpp"

namespace rldecon::measure {

/// The two highest values of an image that comes in parts, and how many samples have each.
class Saturation {
 public:
  template <class Sample>
  void add(std::span<const Sample> samples) {
    for (const double sample : samples) {
      if (!std::isfinite(sample)) continue;
      lowest_ = std::min(lowest_, sample);
      if (sample >= second_.value) add_high(sample);
    }
  }

  [[nodiscard]] double lowest() const { return lowest_; }
  [[nodiscard]] double highest() const { return highest_.value; }
  [[nodiscard]] Index at_highest() const { return highest_.count; }
  /// Whether the highest is the most that a camera of so many bits can write.
  [[nodiscard]] bool is_full_scale(int bits) const {
    return bits > 1 && highest_.value == std::ldexp(1.0, bits) - 1;
  }
  /// Whether the samples alone show that the camera clips there.
  [[nodiscard]] bool is_clipped() const;

 private:
  struct Level {
    double value = -HUGE_VAL;
    Index count = 0;
  };

  void add_high(double sample);

  double lowest_ = HUGE_VAL;
  Level highest_;
  Level second_;
};

}  // namespace rldecon::measure
