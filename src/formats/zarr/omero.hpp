#pragma once

#include <nlohmann/json_fwd.hpp>

#include "src/formats/write/container.hpp"
#include "src/formats/zarr/store.hpp"

// OME-Zarr's `omero`, which has the channels' names and colours, and how to show them.
namespace rldecon::io::zarr {

/// Sets the names and colours of an image whose axes and record are known.
void read_omero(const nlohmann::json& omero, DatasetInfo& info);

/// For the output in `store`, whose frames are all accounted for. Null if no channel has a name or
/// a colour.
nlohmann::json describe_omero(Store store, const OutputLayout& layout,
                              const Provenance& provenance);

}  // namespace rldecon::io::zarr
