#include "src/formats/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io {
namespace {

[[noreturn]] void refuse_existing(const std::filesystem::path& target) {
  throw InputError(target.string() + ": already exists; pass --overwrite to replace it");
}

/// An empty folder counts as nothing there. One that holds anything but a store is never replaced.
std::filesystem::path resolve_store(const std::filesystem::path& target, bool overwrite) {
  std::error_code error;
  if (!std::filesystem::is_empty(target, error) && !zarr::is_store(target)) {
    throw InputError(target.string() + ": this folder is no Zarr store; choose another output");
  }
  if (!overwrite && zarr::is_store(target)) {
    throw InputError(target.string() +
                     ": already exists; pass --overwrite to replace it, or --resume if a run is to "
                     "go on with it");
  }
  if (::access(target.c_str(), W_OK) != 0) throw_write_error(target, errno);
  return std::filesystem::is_symlink(target, error) ? std::filesystem::canonical(target) : target;
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& target, bool overwrite)
    : target_(resolve_target(target, overwrite)), overwrite_(overwrite) {
  for (int attempt = 0; file_.descriptor() < 0; ++attempt) {
    temporary_ = hidden_name(target_, std::to_string(attempt) + ".partial");
    // In a shared folder, another user's temporary file is not ours to reuse.
    if (::access(temporary_.c_str(), W_OK) != 0 && ::access(temporary_.c_str(), F_OK) == 0)
      continue;
    std::optional<File> claimed = File::claim(temporary_, target);
    // A remnant is not written over, because a process that lost its lease may have it open.
    if (claimed && claimed->size() > 0 && ::unlink(temporary_.c_str()) == 0) {
      claimed.reset();
      claimed = File::claim(temporary_, target);
    }
    if (claimed && claimed->size() == 0) file_ = std::move(*claimed);
  }
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty() && file_.is_ours()) ::unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  file_.sync();
  move_into_place(temporary_, target_, overwrite_);
  temporary_.clear();
}

std::filesystem::path hidden_name(const std::filesystem::path& target, const std::string& suffix) {
  constexpr std::size_t kLongestStem = 230;  // A file name holds 255 bytes.
  return target.parent_path() /
         ("." + target.filename().string().substr(0, kLongestStem) + "." + suffix);
}

std::filesystem::path resolve_target(const std::filesystem::path& target, bool overwrite) {
  std::error_code error;
  const std::filesystem::file_status link = std::filesystem::symlink_status(target, error);
  if (error == std::errc::filename_too_long) throw_write_error(target, ENAMETOOLONG);
  if (zarr::has_store_name(target) && std::filesystem::is_directory(target, error)) {
    return resolve_store(target, overwrite);
  }
  if (!target.has_filename() || std::filesystem::is_directory(target, error)) {
    throw_write_error(target, EISDIR);
  }
  if (!std::filesystem::exists(link)) return target;
  if (!std::filesystem::is_regular_file(target, error)) {
    throw InputError(target.string() + ": is not a regular file; choose another output");
  }
  if (!overwrite) refuse_existing(target);
  // Renaming would replace even a file that its owner has protected.
  if (::access(target.c_str(), W_OK) != 0) throw_write_error(target, errno);
  if (!std::filesystem::is_symlink(link)) return target;
  std::filesystem::path resolved = std::filesystem::canonical(target, error);
  if (error) throw_write_error(target, error.value());
  return resolved;
}

void move_into_place(const std::filesystem::path& source, const std::filesystem::path& target,
                     bool overwrite) {
  if (!overwrite) {
    if (::renameat2(AT_FDCWD, source.c_str(), AT_FDCWD, target.c_str(), RENAME_NOREPLACE) == 0)
      return;
    // Network file systems lack that flag, which leaves looking first.
    if (errno == EEXIST || ::access(target.c_str(), F_OK) == 0) refuse_existing(target);
  }
  if (std::rename(source.c_str(), target.c_str()) != 0) throw_write_error(target, errno);
}

void write_file(const std::filesystem::path& target, std::string_view bytes, bool overwrite) {
  AtomicFile output(target, overwrite);
  output.file().write(0, bytes);
  output.commit();
}

void check_writable(const std::filesystem::path& target, bool overwrite) {
  const std::filesystem::path folder = resolve_target(target, overwrite).parent_path() / ".";
  if (::access(folder.c_str(), W_OK) != 0) throw_write_error(target, errno);
}

void check_free_space(const std::filesystem::path& target, std::uint64_t bytes) {
  std::error_code error;
  std::filesystem::path existing = std::filesystem::absolute(target, error);
  while (existing.has_relative_path() && !std::filesystem::exists(existing, error)) {
    existing = existing.parent_path();
  }
  const std::filesystem::space_info space = std::filesystem::space(existing, error);
  // Some network file systems report no size at all.
  if (error || space.capacity == 0 || space.available >= bytes) return;
  throw StorageError(target.string() + ": needs " + describe_bytes(bytes) + ", but its disk has " +
                     describe_bytes(space.available) +
                     " free; free some space or write to another disk");
}

}  // namespace rldecon::io
