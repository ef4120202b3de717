#pragma once

#include "src/job/planner/psf.hpp"
#include "src/job/recording.hpp"

// A run without --psf makes its PSFs from the optics that its inputs state, or that its flags give.
namespace rldecon::job {

/// The job's inputs, with any number of channels. Throws InputError.
Recording survey_inputs(const Job& job, const Monitor& monitor);

/// Whether the same PSFs suit both.
bool have_same_optics(const Input& one, const Input& other, const Job& job);

/// One for each channel of `input`. Throws InputError, which names the flags that are missing or
/// the kind of microscope that has no model.
std::vector<Psf> psfs_from_optics(const Job& job, const Recording& recording, const Input& input,
                                  Monitor& monitor);

/// Stands for a channel of transmitted light.
Psf psf_that_copies();

}  // namespace rldecon::job
