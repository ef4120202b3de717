#pragma once

#include <nlohmann/json_fwd.hpp>

#include "src/formats/tiff/series.hpp"

// What Micro-Manager notes of how, where and when each image was recorded.
namespace rldecon::io::tiff {

/// Adds the channels' names and colours, and the frame interval that the pages' time stamps show.
void add_micromanager_acquisition(const nlohmann::json& summary, Series& series);

/// Adds where the stage was at the series' first page, if that says so.
void add_micromanager_position(Series& series);

}  // namespace rldecon::io::tiff
