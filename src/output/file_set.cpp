#include "src/output/file_set.hpp"

#include <sys/stat.h>

#include "rldecon/error.hpp"
#include "src/formats/hash.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::output {
namespace {

/// A hash, since a recording may have very many files.
std::uint64_t identity_of(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) == 0)
    return io::short_hash(std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino));
  std::error_code failure;
  const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(file), failure);
  return io::short_hash((failure ? file : resolved).native());
}

}  // namespace

std::uint64_t stamp_of(std::span<const std::filesystem::path> files) {
  std::vector<std::int64_t> facts;
  for (const std::filesystem::path& file : files) {
    struct stat status {};
    // A folder's date changes with every output that is written into it. A store that is removed
    // or written anew would read as its fill value, so its metadata are watched.
    const std::filesystem::path watched = io::zarr::metadata_file(file).value_or(file);
    if (stat(watched.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) status = {};
    facts.insert(facts.end(), {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
  }
  return io::hash64(std::as_bytes(std::span(facts)));
}

void throw_changed(const std::string& name) {
  throw InputError(name + ": it has changed since the run began. Wait until it is written whole, " +
                   "and run again.");
}

void FileSet::require_unchanged() const {
  for (const auto& [file, stamp] : stamps_) {
    if (stamp_of({&file, 1}) != stamp) throw_changed(file);
  }
}

bool FileSet::insert(const std::filesystem::path& file) {
  if (watched_ && !contains(file)) stamps_.emplace_back(file, stamp_of({&file, 1}));
  std::error_code ignored;
  for (auto folder =
           std::filesystem::weakly_canonical(std::filesystem::absolute(file, ignored), ignored)
               .parent_path();
       folder.has_relative_path(); folder = folder.parent_path()) {
    if (io::zarr::has_store_name(folder)) stores_.insert(identity_of(folder));
  }
  return identities_.insert(identity_of(file)).second;
}

bool FileSet::contains(const std::filesystem::path& file) const {
  return identities_.contains(identity_of(file));
}

bool FileSet::has_member_within(const std::filesystem::path& store) const {
  return !stores_.empty() && stores_.contains(identity_of(store));
}

void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs) {
  if (inputs.has_member_within(output)) {
    throw InputError(output.string() + ": this output holds an input. Write it somewhere else.");
  }
  std::error_code ignored;
  bool is_input = inputs.contains(output);
  for (auto above = std::filesystem::absolute(output).parent_path();
       std::filesystem::is_regular_file(output, ignored) && above.has_relative_path();
       above = above.parent_path())
    is_input = is_input || (inputs.contains(above) && io::zarr::is_store(above));
  if (!is_input) return;
  throw InputError(output.string() + ": this output is also an input. Write it somewhere else.");
}

}  // namespace rldecon::output
