#pragma once

#include "src/job/recording.hpp"

namespace rldecon::job {

/// As open_input, but an OME-Zarr image stands for its one label image, and the refusal of another
/// program's cells says what to export. Throws InputError.
std::shared_ptr<io::Dataset> open_labels(const std::string& name, const Job& job, Monitor& monitor);

}  // namespace rldecon::job
