#pragma once

#include <functional>
#include <span>
#include <string>

#include "rldecon/options.hpp"

// Each throws InputError, or returns if all is well.
namespace rldecon {

/// No side is empty, and the whole is within the limits.
void check_shape(Shape shape, const std::string& what);

/// Whatever can be told from the shapes and options alone, short of the geometry.
void check_options(Shape psf, Shape frame, const Options& options);
void check_run_options(const RunOptions& run, const PsfOptions& psf, bool tracks_divergence);

/// Names the first NaN or infinity in `stack`, whose planes are numbered from `first_plane`.
/// `threads` is as in Options. `is_masked` is asked only about such samples, by their index, and
/// may excuse them.
void check_finite(StackView stack, const std::string& what, Index first_plane = 0, int threads = 1,
                  const std::function<bool(Index)>& is_masked = {});

/// The memory is where `stack` says, and aligned: a kernel that faults ends all work on its GPU.
void check_on_gpu(CardStackView stack, const std::string& what);

/// "psf.tif: the PSF", or "the PSF" for one without a name.
std::string named(const std::string& name, const std::string& what);

}  // namespace rldecon
