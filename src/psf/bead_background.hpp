#pragma once

#include <vector>

#include "src/psf/bead_finding.hpp"

namespace rldecon::psf {

/// An even light with a slope, as uneven illumination has near a bead.
struct Ramp {
  [[nodiscard]] double at(Point place) const {
    return level + slope[1] * static_cast<double>(place.y) +
           slope[2] * static_cast<double>(place.x);
  }

  double level = 0;
  Lengths slope{};
};

/// The light around a bead. It may change from plane to plane, as it bleaches or the lamp flickers.
struct Background {
  [[nodiscard]] double at(Point place) const {
    return own.at(place) + (drift.empty() ? 0 : drift[place.z].at(place));
  }

  Ramp own;
  /// For each plane of the field, or for none.
  std::vector<Ramp> drift;
};

/// Fits the background to `places`, on top of `drift`.
Background background_of(StackView field, std::vector<Point> places, std::vector<Ramp> drift = {});

/// How the background near the bead at `peak` differs from that in its own plane, for `reach`
/// planes on either side. Empty if the bead's own light could explain the change.
std::vector<Ramp> drift_around(StackView field, const Spots& spots, Point peak, Index reach);

}  // namespace rldecon::psf
