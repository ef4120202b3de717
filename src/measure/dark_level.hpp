#pragma once

#include <span>
#include <vector>

#include "rldecon/stack.hpp"

// Estimates of what a camera reads where no light falls.
namespace rldecon::measure {

/// Enough to find an offset to a hundredth of the noise.
constexpr std::size_t kDarkSamples = 16384;

/// Reorders `values`.
float quantile(std::vector<float>& values, double fraction);
/// About `count` values, at an odd step so that they do not line up in a few columns.
std::vector<float> spread_sample(std::span<const float> values, std::size_t count);
/// The deviation of the noise around `level`, from the values below it, which no light has raised.
double noise_below(std::span<const float> values, float level);

/// The level of a frame's darkest parts. `usable` has an entry for each pixel, or none at all.
float frame_background(StackView frame, const std::vector<bool>& usable);
/// The same in two steps, for a stack that comes a plane at a time.
void add_tile_means(StackView frame, const std::vector<bool>& usable, std::vector<float>& means);
float darkest_level(std::vector<float> means);

/// The level of a PSF's unlit pixels, which must be more than half of them.
float psf_offset(std::span<const float> kernel);

/// True if most of the kernel's light is an even floor under a distinct peak.
bool has_plain_offset(std::span<const float> kernel);

/// The deviation of a PSF's unlit pixels around `offset`.
double psf_noise(std::span<const float> kernel, float offset);

}  // namespace rldecon::measure
