#include "src/crosscheck/generated_inputs.hpp"

#include "src/crosscheck/rearrange.hpp"
#include "src/verify/random.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::crosscheck {
namespace {

/// With these values the spots are several times brighter than the background. They are easy to
/// see, and the range is well within float32's precision.
constexpr double kBeadPhotons = 3e4;
constexpr double kImageBackground = 50;

verify::Simulation bead_field(Shape volume, std::uint64_t seed) {
  return verify::Simulation({.volume = volume,
                             .seed = seed,
                             .fill_frame = true,
                             .photons = kBeadPhotons,
                             .background = kImageBackground});
}

}  // namespace

Stack generated_psf(Shape volume, std::uint64_t seed, Convention convention) {
  // The shift is not a multiple of the lenslets' pitch, which is a quarter of the side.
  const Point off_centre{0, volume.height / 13 + 1, -volume.width / 19 - 2};
  Stack psf = rolled(read_all(bead_field(volume, seed).psf()), off_centre);
  if (convention == Convention::centered) return psf;
  verify::Random random{seed};
  for (Index z = 0; z < volume.depth; ++z) {
    // Each sum is near 1, because an unnormalised step multiplies a plane by its sum every time.
    const auto sum = static_cast<float>(random.uniform(0.9, 0.98));
    for (float& value : psf.mutable_view().plane(z)) value *= sum;
  }
  return psf;
}

Stack generated_image(Shape volume, std::uint64_t seed) { return bead_field(volume, seed).frame(); }

Stack generated_estimate(Shape volume, std::uint64_t seed) {
  // These beads are dimmer than the image's, so that they do not dominate the result's norm.
  constexpr double kBeadShare = 0.1;
  Stack estimate = read_all(bead_field(volume, ~seed).specimen());
  verify::Random random{~seed};
  const double floor = kImageBackground / static_cast<double>(volume.depth);
  for (float& value : estimate.mutable_view().samples()) {
    value = static_cast<float>(kBeadShare * value + floor * random.uniform(0.5, 1.5));
  }
  return estimate;
}

}  // namespace rldecon::crosscheck
