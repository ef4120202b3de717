#pragma once

#include "src/job/planner/psf.hpp"
#include "src/job/recording.hpp"

// A run without --psf makes its PSFs from the optics that its inputs state, or that its flags give.
namespace rldecon::job {

/// The job's inputs, with any number of channels. A run says what there is to say of them when it
/// opens them itself, so this only passes that to `notes`. Throws InputError.
Recording survey_inputs(const Job& job, const Progress& progress, std::vector<std::string>& notes);

/// Whether the same PSFs suit both.
bool have_same_optics(const Input& one, const Input& other, const Job& job);

/// The usual input, and a PSF for each of its channels. It sets the job's model. Throws InputError,
/// which names the flags that are missing or the kind of microscope that has no model.
std::pair<Input, std::vector<Psf>> psfs_from_optics(Job& job, Monitor& monitor);

/// Stands for a channel of transmitted light.
Psf psf_that_copies();

}  // namespace rldecon::job
