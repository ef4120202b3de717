#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "src/core/host_memory.hpp"

namespace rldecon::io {

/// An open file, read and written at explicit offsets. Errors name it: InputError for reading,
/// StorageError for writing.
class File {
 public:
  /// write_through bypasses the cache for at least this many bytes, at offsets of this alignment.
  static constexpr std::size_t kLeastDirectBytes = 1 << 20;
  static constexpr std::size_t kDirectAlignment = 4096;

  File() = default;
  /// Takes over `descriptor`. `name` is what errors call the file.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Opens a regular file for reading.
  static File open(const std::filesystem::path& path);
  /// Opens or creates a file for writing and keeps other callers off it until it is closed. Gives
  /// nothing if another has it. Errors call it `name`.
  static std::optional<File> claim(const std::filesystem::path& path, const std::string& name);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Throws InputError, calling the file truncated, unless it holds this range.
  void require(std::uint64_t offset, std::uint64_t count) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::uint64_t count) const;

  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void write(std::uint64_t offset, std::string_view text) const;
  /// Makes a range read as zeros and take no space. False if the file system cannot.
  [[nodiscard]] bool punch_hole(std::uint64_t offset, std::uint64_t count) const;
  void resize(std::uint64_t bytes) const;
  /// Like write, for bulk data that are final. Where it can, it bypasses the page cache, which
  /// takes a fraction of the processor's time; otherwise it sets the disk to work at once. No other
  /// thread may use the file meanwhile.
  void write_through(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void sync() const;

 private:
  /// Returns how many of the bytes it wrote.
  [[nodiscard]] std::size_t write_direct(std::uint64_t offset,
                                         std::span<const std::byte> bytes) const;

  int descriptor_ = -1;
  std::string name_;
  mutable HostMemory<std::byte> buffer_;
};

/// Throws for a failed write to `name`, given its errno: InputError if the path is at fault (no
/// such folder, no permission), else StorageError.
[[noreturn]] void throw_write_error(const std::string& name, int error);

}  // namespace rldecon::io
