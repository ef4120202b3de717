#pragma once

#include <string>
#include <vector>

#include "src/base/monitor.hpp"
#include "src/formats/volume_writer.hpp"

namespace rldecon::output {

/// Joins one output of all a run's shards, given in any order, into the file that a single run
/// would have written. Of `options`, the compression, the threads and `overwrite` count. Returns
/// how many frames are missing from it. Throws InputError unless the shards belong together and are
/// all there.
Index merge_shards(const std::vector<std::string>& names, const std::string& output,
                   const io::WriteOptions& options, const Progress& progress);

}  // namespace rldecon::output
