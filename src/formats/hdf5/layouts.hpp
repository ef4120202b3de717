#pragma once

#include <map>

#include "src/formats/hdf5/array.hpp"

// Programs that spread one image over many HDF5 datasets. Hold an hdf5::Lock.
namespace rldecon::io {

using Hdf5FilePointer = std::shared_ptr<const hdf5::File>;

/// Each gives nothing if the file, or the dataset that `member` names, is not of its kind.
std::optional<OpenedInput> open_imaris(const Hdf5FilePointer& file, const std::string& member);
/// If `xml` is empty, it is looked for beside the file.
std::optional<OpenedInput> open_bigdataviewer(const Hdf5FilePointer& file,
                                              const std::string& member, std::filesystem::path xml);

/// The links in `group` that are `prefix` and a number, by that number.
std::map<Index, std::string> numbered_links(const hdf5::File& file, const std::string& group,
                                            std::string_view prefix);

/// One T, C, Z, Y, X array of the stacks at `paths`, in which channels run fastest. `adjust` is
/// given each one as it is opened. Throws Malformed unless they are then all alike.
OpenedInput join_hdf5_stacks(const Hdf5FilePointer& file, const std::vector<std::string>& paths,
                             Index channels,
                             const std::function<void(Hdf5Array&, const std::string&)>& adjust);

}  // namespace rldecon::io
