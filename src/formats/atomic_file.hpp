#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "src/formats/file.hpp"

namespace rldecon::io {

/// A file that appears under its name whole or not at all. It is written under a hidden name in the
/// same folder, which the destructor removes; one left by a killed process is replaced by the next.
/// Several processes may write the same target at once.
class AtomicFile {
 public:
  /// Throws InputError if `target` cannot be written, or exists and `overwrite` is false.
  AtomicFile(const std::filesystem::path& target, bool overwrite);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// For libraries that open files by name. They must close it before commit().
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }
  [[nodiscard]] const File& file() const { return file_; }

  /// Waits for the disk and renames. Without `overwrite`, a target that has appeared meanwhile is
  /// kept, and InputError thrown.
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool overwrite_;
  File file_;
};

/// ".NAME.suffix", beside `target`.
std::filesystem::path hidden_name(const std::filesystem::path& target, const std::string& suffix);

/// Where a write to `target` lands, following a symbolic link. Throws InputError if something is
/// there that may not be replaced.
std::filesystem::path resolve_target(const std::filesystem::path& target, bool overwrite);

/// Renames in one step. Throws InputError if `target` exists and `overwrite` is false.
void move_into_place(const std::filesystem::path& source, const std::filesystem::path& target,
                     bool overwrite);

/// Writes a small file in one call.
void write_file(const std::filesystem::path& target, std::string_view bytes, bool overwrite);

/// Throws what AtomicFile's constructor would, as far as that shows without writing.
void check_writable(const std::filesystem::path& target, bool overwrite);

/// Throws StorageError if the disk that would hold `target` has less than `bytes` free.
void check_free_space(const std::filesystem::path& target, std::uint64_t bytes);

}  // namespace rldecon::io
