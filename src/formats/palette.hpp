#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rldecon::io {

/// A note unless a palette brightens in proportion to its index, as a microscope's grey or green
/// one does. `levels` holds every red, then every green, then every blue.
inline std::optional<std::string> palette_note(std::span<const std::uint64_t> levels) {
  const std::size_t count = levels.size() / 3;
  if (count < 2) return std::nullopt;
  // Palettes are mostly rounded to 8 bits, even when they are stored in 16.
  const double tolerance = std::max(1.0, static_cast<double>(std::ranges::max(levels)) / 128);
  for (std::size_t i = 0; i < 3 * count; ++i) {
    const std::size_t index = i % count;
    const auto top = static_cast<double>(levels[i - index + count - 1]);
    const double ramp = top * static_cast<double>(index) / static_cast<double>(count - 1);
    if (std::abs(static_cast<double>(levels[i]) - ramp) > tolerance) {
      return "its numbers are indices into a palette that is no plain ramp, and are read as "
             "stored; unless they count light, convert it to greyscale";
    }
  }
  return std::nullopt;
}

}  // namespace rldecon::io
