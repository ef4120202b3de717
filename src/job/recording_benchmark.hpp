#pragma once

#include <filesystem>

#include "src/job/run.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::job {

/// Writes a simulated recording as 16-bit TIFF, with its PSF and labels, and runs `job` on those to
/// traces. The files are in a new folder within `scratch`, or the temporary folder, until it
/// returns.
Outcome time_recording(Job job, const verify::Scene& scene, const std::filesystem::path& scratch,
                       const Progress& progress);

}  // namespace rldecon::job
