#pragma once

#include <optional>
#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

struct Bead {
  enum class Status { kept, clumped, saturated, cut };

  Status status = Status::kept;
  /// In voxels, as are the full widths at half maximum, which only a kept bead has.
  Lengths position{};
  Lengths widths{};
};

struct BeadPsf {
  /// It adds up to 1, and is empty if no bead was kept.
  Stack samples;
  /// All that were found, brightest first.
  std::vector<Bead> beads;
};

/// Finds the beads of `field`, and averages the good ones. Without `shape`, the result is as large
/// as their light calls for.
BeadPsf average_beads(StackView field, std::optional<float> saturation, std::optional<Shape> shape,
                      int threads);

}  // namespace rldecon::psf
