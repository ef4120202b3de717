#pragma once

#include <nlohmann/json_fwd.hpp>

#include "src/formats/tiff/series.hpp"

// What Micro-Manager notes of how, where and when each image was recorded.
namespace rldecon::io::tiff {

inline constexpr std::uint64_t kSummaryMagic = 2355492;

/// An acquisition spills into files that share its name up to `marker`. Gives the others.
std::vector<std::filesystem::path> files_sharing_name(const Source& source,
                                                      const std::string& marker);

/// Adds the voxel size, frame interval and bit depth that an acquisition's summary states.
void add_summary_calibration(const Source& source, const nlohmann::json& summary,
                             DatasetInfo& info);

/// Adds the channels' names and colours, and the frame interval that the pages' time stamps show.
void add_micromanager_acquisition(const nlohmann::json& summary, Series& series);

/// Adds where the stage was at the series' first page, if that says so.
void add_micromanager_position(Series& series);

}  // namespace rldecon::io::tiff
