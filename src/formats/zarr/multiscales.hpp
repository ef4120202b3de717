#pragma once

#include "src/formats/zarr/array.hpp"

// What OME-Zarr 0.1 to 0.6 say of an image's axes and levels.
namespace rldecon::io::zarr {

/// One of a node's OME-Zarr attributes, or null. Throws Malformed if their version is unknown.
nlohmann::json ome_attribute(const Node& node, const char* name);

/// An entry of `multiscales`, and one of its `datasets`.
struct ListedLevel {
  nlohmann::json pyramid;
  nlohmann::json dataset;
};

/// The level whose array is at `path` within the group or, without a path, the finest.
std::optional<ListedLevel> find_level(const Node& group, const std::string& path = {});

/// Sets the axes, the voxel size, the frame interval and the position. Returns false, and sets
/// nothing, if the axes are not stated.
bool describe_level(const ListedLevel& level, const std::vector<Index>& shape, DatasetInfo& info);

}  // namespace rldecon::io::zarr
