#pragma once

#include <memory>
#include <string>

#include "rldecon/job.h"
#include "src/formats/dataset.hpp"

namespace rldecon::c_api {

/// Reads a caller's array as a file called `name` would be read. Throws InputError.
std::shared_ptr<io::Dataset> open_lent_array(const rldecon_array& array, const std::string& name);

}  // namespace rldecon::c_api
