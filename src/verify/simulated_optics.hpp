#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "src/verify/simulation.hpp"

// The simulator's PSFs and field stop, as sparse planes.
namespace rldecon::verify {

/// Each purpose gets its own random stream from the same seed.
enum Purpose : std::uint8_t {
  kLenslets,
  kBeads,
  kFiring,
  kFrameNoise,
  kPsfNoise,
  kTexture,
  kPurposes
};

/// A spot is cut off this many widths from its centre, where it has fallen to 1% of its peak.
inline constexpr double kSpotReach = 3;

inline double real(Index value) { return static_cast<double>(value); }
/// Unlike std::hypot, this has the same last bit in every library.
inline double portable_hypot(double y, double x) { return std::sqrt(y * y + x * x); }

/// One non-zero pixel of a plane.
struct Tap {
  Index y;
  Index x;
  double value;
  /// In a light-field PSF, where it lies from the centre of its lenslet's view.
  double y_in_view = 0;
  double x_in_view = 0;
};

/// A Gaussian whose taps sum to `light`.
void add_spot(std::vector<Tap>& taps, double y, double x, double sigma, double light);

/// Plane `z` of a PSF of this shape.
std::vector<Tap> psf_taps(const Scene& scene, Shape shape, Index z);

/// In pixels; the geometric mean of the two, if the frame is not square.
double lenslet_pitch(const Scene& scene);

/// The share of a source's light along one tap of the PSF that passes the scene's field stop. Each
/// view has its own disc, so what lies outside the field reaches no other view.
double through_stop(const Scene& scene, const Tap& source, const Tap& tap);

}  // namespace rldecon::verify
