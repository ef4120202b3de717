#pragma once

#include "src/formats/write/destination.hpp"

// OME-Zarr outputs. VolumeWriter and the functions beside it say what these do.
namespace rldecon::io::zarr {

/// `layout` and `options` must outlive the result. The store records `provenance` from its start.
std::unique_ptr<Destination> open_destination(const std::filesystem::path& path,
                                              const OutputLayout& layout,
                                              const WriteOptions& options, Provenance provenance);

/// This also reads the record of a store that is unfinished.
std::optional<Provenance> read_provenance(const std::filesystem::path& path);

std::vector<bool> finished_volumes(const std::filesystem::path& path, const OutputLayout& layout,
                                   const WriteOptions& options);

std::size_t writer_bytes(const Dimensions& dimensions, const WriteOptions& options);

}  // namespace rldecon::io::zarr
