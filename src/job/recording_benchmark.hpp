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

/// The frames a second at which a run on `threads` threads could read and hash `input`, as 2D
/// frames of its first channel, if solving them took no time.
double time_reading(const std::string& input, int threads, const Progress& progress);

}  // namespace rldecon::job
