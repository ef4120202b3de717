#pragma once

#include "src/measure/lenslets.hpp"
#include "src/measure/noise.hpp"
#include "src/psf/patches.hpp"

// One lenslet's spot in one plane of a bead scan.
namespace rldecon::psf {

inline Point pixel_at(measure::Position place) {
  return {0, std::llround(place.y), std::llround(place.x)};
}

/// The light around a spot, without the background but with its noise.
struct NoisySpot {
  Patch patch;
  double deviation = 0;
};

/// A spot without its background and noise.
struct CleanSpot {
  Patch patch;
  /// The centre of its bright part, in the plane.
  measure::Position centre;
  float peak = 0;
};

/// The spot near `place` in a raw plane, if one stands out. Other spots are at least `gap` away.
std::optional<CleanSpot> cleaned_spot(StackView plane, measure::Position place, double gap,
                                      const measure::Noise& noise);

/// The two steps of that.
std::optional<NoisySpot> noisy_spot(StackView plane, measure::Position place, double gap,
                                    const measure::Noise& noise);
std::optional<CleanSpot> without_noise(NoisySpot noisy);

}  // namespace rldecon::psf
