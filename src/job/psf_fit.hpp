#pragma once

#include "src/job/planner/psf.hpp"
#include "src/job/recording.hpp"

// How a PSF's voxels and axes go with an input's.
namespace rldecon::job {

/// The distance between the depths that a light-field plan keeps, if it is known and even.
std::optional<double> depth_spacing(const Psf& psf);

/// Whether both sides of a voxel are known, and differ by more than rounding.
bool sizes_differ(std::optional<double> one, std::optional<double> other);

/// A warning for each sign that the two do not belong together: their voxel sizes, their axes.
std::vector<std::string> mismatches(const Psf& psf, const Input& input);

}  // namespace rldecon::job
