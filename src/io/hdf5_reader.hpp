#pragma once

#include "src/io/hdf5.hpp"

namespace rldecon::io {

/// Throws Malformed if `dataset` claims far more than the file stores for it, or needs a filter
/// that is not installed. Hold an hdf5::Lock.
void check_hdf5_storage(const hdf5::File& file, hid_t dataset);

}  // namespace rldecon::io
