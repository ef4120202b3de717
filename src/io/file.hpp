#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace rldecon::io {

/// An open file, read and written at explicit offsets. Errors name it: InputError for reading,
/// StorageError for writing.
class File {
 public:
  File() = default;
  /// Takes over `descriptor`. `name` is what errors call the file.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Opens a regular file for reading.
  static File open(const std::filesystem::path& path);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Throws InputError, calling the file truncated, unless it holds this range.
  void require(std::uint64_t offset, std::uint64_t count) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::uint64_t count) const;

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void write(std::uint64_t offset, std::string_view text) const;
  void resize(std::uint64_t bytes) const;
  /// Lets the disk start on a range that is final, so that sync() has less to wait for.
  void start_sync(std::uint64_t offset, std::uint64_t count) const;
  void sync() const;

 private:
  int descriptor_ = -1;
  std::string name_;
};

/// Throws for a failed write to `name`, given its errno: InputError if the path is at fault (no
/// such folder, no permission), else StorageError.
[[noreturn]] void throw_write_error(const std::string& name, int error);

}  // namespace rldecon::io
