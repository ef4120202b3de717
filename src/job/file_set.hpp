#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace rldecon::job {

/// Files, told apart by what they are and not by how they are spelled: links, "./" and ".." lead to
/// the same member. A file need not exist yet.
class FileSet {
 public:
  /// Returns false if it was a member already.
  bool insert(const std::filesystem::path& file);
  [[nodiscard]] bool contains(const std::filesystem::path& file) const;

 private:
  std::set<std::string> identities_;
};

/// Throws InputError if `output` is one of `inputs`.
void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs);

}  // namespace rldecon::job
