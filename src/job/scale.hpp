#pragma once

#include "src/job/work.hpp"

// The factor by which volumes are stored as uint16. A chosen one is a power of two, which is the
// same whichever device's rounding found it, and divides out exactly.
namespace rldecon::job {

/// Unless it is given, this solves the brightest frames of a sample of all that are selected, so
/// that every shard gets the same one.
double choose_scale(Setup& setup, Monitor& monitor);

/// The largest that does not clip a voxel of this value.
double scale_for(double voxel);

/// Whether a run that finds its scale too large may do its volumes again with a smaller one. It may
/// not if the scale was given, or other runs share it.
bool may_lower_scale(const Setup& setup);

/// Whether the job could have chosen the scale that an earlier run recorded.
bool could_choose(const Job& job, double scale);

}  // namespace rldecon::job
