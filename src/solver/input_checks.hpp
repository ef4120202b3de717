#pragma once

#include "rldecon/options.hpp"

// Each throws InputError, or returns if all is well.
namespace rldecon {

/// Beyond this, PsfOptions::trim would leave less of a plane than it took.
inline constexpr float kLargestTrim = 0.5F;

/// Whatever can be told from the shapes and options alone, short of the geometry.
void check_options(Shape psf, Shape frame, const Options& options);
void check_run_options(const RunOptions& run, const PsfOptions& psf, bool tracks_divergence);

}  // namespace rldecon
