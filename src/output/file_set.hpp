#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace rldecon::output {

/// A number that changes when any of the files is written to, cut short or replaced.
std::uint64_t stamp_of(std::span<const std::filesystem::path> files);
[[noreturn]] void throw_changed(const std::string& name);

/// Files, told apart by what they are and not by how they are spelled: links, "./" and ".." lead to
/// the same member. A file need not exist yet.
class FileSet {
 public:
  static constexpr bool kWatched = true;
  FileSet() = default;
  explicit FileSet(bool watched) : watched_(watched) {}

  /// Returns false if it was a member already.
  bool insert(const std::filesystem::path& file);
  [[nodiscard]] bool contains(const std::filesystem::path& file) const;
  /// Whether a member lies within this Zarr store, and so would be lost if it were replaced.
  [[nodiscard]] bool has_member_within(const std::filesystem::path& store) const;
  /// Throws InputError if the set is watched and a member has changed since it was inserted.
  void require_unchanged() const;

 private:
  bool watched_ = false;
  std::vector<std::pair<std::filesystem::path, std::uint64_t>> stamps_;
  std::set<std::uint64_t> identities_;
  std::set<std::uint64_t> stores_;
};

/// Throws InputError if `output` is one of `inputs`, a store that holds one, or a file of one.
void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs);

}  // namespace rldecon::output
