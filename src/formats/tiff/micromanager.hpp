#pragma once

#include "src/formats/json.hpp"
#include "src/formats/tiff/series.hpp"

// What Micro-Manager's two formats, image stack files and NDTiff, have in common.
namespace rldecon::io::tiff {

/// An acquisition spills into files that share its name up to `marker`. Gives the others.
std::vector<std::filesystem::path> files_sharing_name(const Source& source,
                                                      const std::string& marker);

/// Adds the voxel size, frame interval and bit depth that an acquisition's summary states.
void add_summary_calibration(const Source& source, const nlohmann::json& summary,
                             DatasetInfo& info);

}  // namespace rldecon::io::tiff
