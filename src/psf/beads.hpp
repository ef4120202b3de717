#pragma once

#include <optional>
#include <vector>

#include "src/psf/spot.hpp"

namespace rldecon::psf {

struct Bead {
  enum class Status { kept, clumped, saturated, cut };

  Status status = Status::kept;
  /// The position and the full widths at half maximum are in voxels. Only a kept bead has widths.
  Lengths position{};
  Lengths widths{};
};

struct BeadPsf {
  /// The PSF sums to 1. It is empty if no bead was kept.
  Stack samples;
  /// Every bead that was found, brightest first.
  std::vector<Bead> beads;
};

/// Finds the beads of `field`, and averages the good ones. Without `shape`, the result is just
/// large enough to hold their light.
BeadPsf average_beads(StackView field, std::optional<float> saturation, std::optional<Shape> shape,
                      int threads);

}  // namespace rldecon::psf
