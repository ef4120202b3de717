#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/base/monitor.hpp"
#include "src/output/file_set.hpp"

namespace rldecon::job {

struct FolderListing {
  /// In order.
  std::vector<std::filesystem::path> files;
  bool are_single_planes = true;
};

/// The images in `folder` that are data: those whose names match `pattern`, unless it is empty, and
/// that are neither among `others` nor results of an earlier run. Throws InputError if there is
/// none.
FolderListing list_folder(const std::string& folder, const std::string& pattern,
                          const output::FileSet& others, Monitor& monitor);

/// Warns if the names are those of several channels.
void warn_of_channels(const std::string& folder, const FolderListing& listing, Monitor& monitor);

}  // namespace rldecon::job
