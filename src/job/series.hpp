#pragma once

#include "src/job/run.hpp"

namespace rldecon::job {

using RunPart = std::function<Outcome(Job, const Progress&)>;

/// The images of a project or a folder often differ in their optics. If each needs PSFs of its own
/// and gets a file of its own, those that are alike are run together, and a group that is refused
/// fails alone. Any other job is run as it is.
Outcome run_by_optics(const Job& job, const Progress& progress, const RunPart& run_part);

}  // namespace rldecon::job
