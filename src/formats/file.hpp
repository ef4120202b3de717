#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace rldecon::io {

class Lease;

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
  /// Opens or creates a file for writing and keeps other callers off it until it is closed. Gives
  /// nothing if another has it. Errors call it `name`. Without locks, this takes a Lease.
  static std::optional<File> claim(const std::filesystem::path& path, const std::string& name);
  /// Opens or creates another file for writing, which only the holder of this claim may touch.
  [[nodiscard]] File under_claim(const std::filesystem::path& path, const std::string& name) const;
  /// False if another process has taken the lease over. Every write then throws.
  [[nodiscard]] bool is_ours() const;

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
  /// Sets the disk to work on a range that has been written, and does not wait for it.
  void start_sync(std::uint64_t offset, std::uint64_t count) const;
  void sync() const;

 private:
  void require_ours() const;

  int descriptor_ = -1;
  std::string name_;
  std::shared_ptr<Lease> lease_;
};

/// Writes bulk data that are final past the page cache, which takes a fraction of the processor's
/// time. Where the file system cannot, it writes through the cache and sets the disk to work at
/// once. Several threads may write at the same time.
class DirectWriter {
 public:
  /// Less than this is quicker through the cache.
  static constexpr std::size_t kLeastBytes = 1 << 20;
  static constexpr std::size_t kAlignment = 4096;

  /// `file` must outlive the writer.
  explicit DirectWriter(const File& file);

  /// Allocates a range ahead of the writes to it, because ext4 runs writes into a hole one at a
  /// time. A failure is left for the writes to report.
  void reserve(std::uint64_t offset, std::uint64_t count) const;
  /// The address of `bytes` and `offset` must be equal modulo kAlignment to bypass the cache.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

 private:
  const File& file_;
  /// The same file opened again, as O_DIRECT would apply to every user of a shared descriptor.
  File direct_;
};

/// Throws for a failed write to `name`, given its errno: InputError if the path is at fault (no
/// such folder, no permission), else StorageError.
[[noreturn]] void throw_write_error(const std::string& name, int error);

}  // namespace rldecon::io
