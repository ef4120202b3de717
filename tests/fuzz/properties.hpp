#pragma once

#include <string_view>

// What must hold for any bytes at all. The fuzz targets and the seeded tests both call these. Each
// returns whether the parser accepted the bytes, and throws std::logic_error if a property fails.
namespace rldecon::fuzz {

bool check_imagej(std::string_view bytes);
bool check_ndtiff(std::string_view bytes);
bool check_npy(std::string_view bytes);
bool check_ome(std::string_view bytes);

}  // namespace rldecon::fuzz
