#pragma once

#include <filesystem>

#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::spectrum_file {

/// The spectrum that a plan for `frame` and `options` needs: from `folder` if it is there and
/// whole, else transformed and stored. Processes may share the folder.
///
/// Trouble with the folder or an entry only reaches `options.warn`, as do the PSF's own warnings
/// whichever way it came. Throws what transform_psf does.
StoredSpectrum cached_spectrum(const std::filesystem::path& folder, const PlaneSource& psf,
                               Shape frame, const Options& options);

}  // namespace rldecon::spectrum_file
