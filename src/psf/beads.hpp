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
  /// How far the beads move along y and x from one plane to the next. So does the PSF.
  Lengths lean{};
  /// The share of their light that they lost from one plane to the next. The PSF does not.
  double bleaching = 0;
  /// How far they lie from those of the reference, if they are the same. So far does the PSF lie
  /// from its middle.
  std::optional<Lengths> shift;
};

/// Finds the beads of `field`, and averages the good ones. Without `shape`, the result is just
/// large enough to hold their light. `reference` may be empty, or the beads of another channel.
BeadPsf average_beads(StackView field, std::optional<float> saturation, std::optional<Shape> shape,
                      std::span<const Bead> reference, int threads);

}  // namespace rldecon::psf
