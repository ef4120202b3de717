#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "src/formats/file.hpp"

namespace rldecon::job {

/// A new folder that is removed, with all that it holds, when this object is.
class TemporaryFolder {
 public:
  /// Within `parent`, or else the system's temporary folder.
  explicit TemporaryFolder(const std::filesystem::path& parent = {})
      : path_((parent.empty() ? std::filesystem::temp_directory_path() : parent) /
              "rldecon-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) io::throw_write_error(path_, errno);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace rldecon::job
