#pragma once

#include "src/job/psf_fit.hpp"

namespace rldecon::job {

/// Brings `psf` to the voxel size of `input`, about its origin, and keeps each kernel's light. The
/// depths of a light-field PSF stay as they are. Throws InputError.
void resample_psf(Psf& psf, const Input& input, int threads, Monitor& monitor);

}  // namespace rldecon::job
