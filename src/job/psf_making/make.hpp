#pragma once

#include "src/job/psf_making/request.hpp"

namespace rldecon::job {

struct MadePsf {
  /// It adds up to 1.
  Stack samples;
  /// As JSON: what its file records, with its shape, its voxel size and each bead.
  std::string report;
};

/// Makes the PSF, and writes the file and the preview that the request names. Throws InputError,
/// and StorageError.
MadePsf make_psf(PsfRequest request, const Progress& progress);

}  // namespace rldecon::job
