#pragma once

#include "src/job/planner/psf.hpp"
#include "src/job/recording.hpp"

// How a PSF's voxels and axes go with an input's.
namespace rldecon::job {

/// The distance between the depths that a light-field plan keeps, if it is known and even.
std::optional<double> depth_spacing(const Psf& psf);

/// Whether both sides of a voxel are known, and differ by more than rounding.
bool sizes_differ(std::optional<double> one, std::optional<double> other);

/// How their stated voxel sizes differ, if they do. Depth counts only for a z-stack.
std::optional<std::string> voxel_size_mismatch(const Psf& psf, const Input& input);

/// Whether the PSF's first two axes look more like an image than its last two.
bool has_depths_last(Shape psf, Shape frame);

/// A warning for each sign that the two do not belong together: their voxel sizes, their axes.
std::vector<std::string> mismatches(const Psf& psf, const Input& input);

}  // namespace rldecon::job
