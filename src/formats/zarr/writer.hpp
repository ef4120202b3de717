#pragma once

#include "src/formats/write/destination.hpp"

// OME-Zarr outputs. VolumeWriter and the functions beside it say what these do.
namespace rldecon::io::zarr {

std::unique_ptr<Destination> open_destination(const WriteRequest& request);

/// This also reads the record of a store that is unfinished.
std::optional<Provenance> read_provenance(const std::filesystem::path& path);

/// The volumes that the store at `path` has, if it is laid out as `layout` says.
StoredRecording read_recording(const std::filesystem::path& path, const OutputLayout& layout);

/// The name of something at the top of a store that no writer of ours puts there, or nothing.
std::string find_addition(const std::filesystem::path& path);

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options);

}  // namespace rldecon::io::zarr
