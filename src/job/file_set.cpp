#include "src/job/file_set.hpp"

#include <sys/stat.h>

#include "rldecon/error.hpp"

namespace rldecon::job {
namespace {

std::string identity_of(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) == 0) {
    return std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino);
  }
  std::error_code failure;
  const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(file), failure);
  return failure ? file.string() : resolved.string();
}

}  // namespace

bool FileSet::insert(const std::filesystem::path& file) {
  return identities_.insert(identity_of(file)).second;
}

bool FileSet::contains(const std::filesystem::path& file) const {
  return identities_.contains(identity_of(file));
}

void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs) {
  if (!inputs.contains(output)) return;
  throw InputError(output.string() + ": this output is also an input. Write it somewhere else.");
}

}  // namespace rldecon::job
