#pragma once

#include <hdf5.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Thin helpers over the HDF5 C library, for source files that speak it.
namespace rldecon::io::hdf5 {

/// Hold one around every use of HDF5 or matio: the library may be built without thread safety. It
/// may be nested, and it stops HDF5 from printing errors on this thread.
class Lock {
 public:
  Lock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

/// Owns an identifier of any kind. Closing takes the lock by itself.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  [[nodiscard]] hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// An open HDF5 file that turns the library's failures into errors naming it: InputError if it is
/// read, StorageError if it is written. Hold a Lock while calling it.
class File {
 public:
  static File open(const std::filesystem::path& path);
  /// Empties `path`, which errors call `name`: an AtomicFile's temporary path and its target.
  /// `access` may adjust the file access properties.
  static File create(const std::filesystem::path& path, std::string name,
                     const std::function<void(hid_t)>& access = {});
  /// Opens `path` to add to it.
  static File extend(const std::filesystem::path& path, std::string name);

  operator hid_t() const { return handle_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Follows links, also into other files. Throws InputError, which names a file that is missing.
  [[nodiscard]] Handle open_object(const std::string& path) const;
  /// Whether a link has this path, wherever its last step leads.
  [[nodiscard]] bool has(const std::string& path) const;
  /// The names of the links in `group`, sorted.
  [[nodiscard]] std::vector<std::string> names_in(hid_t group) const;

  /// Throws if `status`, the result of an HDF5 call, is negative.
  void check(std::int64_t status) const;
  /// Checks a new identifier and takes it over.
  [[nodiscard]] Handle own(hid_t id) const;
  /// Writes out what is buffered and closes, throwing if that fails. Drop other handles first.
  void close();

  /// `count` items of `type`, or else a scalar.
  void write_attribute(hid_t object, const char* key, hid_t type, std::optional<hsize_t> count,
                       const void* data) const;
  void write_attribute(hid_t object, const char* key, const std::string& text) const;
  void write_attribute(hid_t object, const char* key, const std::vector<double>& numbers) const;

  /// Empty if the attribute is absent or of another kind. text_attribute joins an array of
  /// strings, and a scalar is one number.
  [[nodiscard]] std::string text_attribute(hid_t object, const char* key) const;
  [[nodiscard]] std::vector<std::string> texts_attribute(hid_t object, const char* key) const;
  [[nodiscard]] std::vector<double> number_attribute(hid_t object, const char* key) const;

  [[nodiscard]] std::vector<hsize_t> shape_of(hid_t dataset) const;

 private:
  File(std::string name, bool writing) : name_(std::move(name)), writing_(writing) {}

  /// Calls `open` with file access properties, and once more if the file system has no locks.
  [[nodiscard]] Handle open_for_reading(const std::function<hid_t(hid_t)>& open) const;
  /// Throws for the call that has just failed.
  [[noreturn]] void fail() const;
  [[nodiscard]] Handle writing_access() const;

  std::string name_;
  bool writing_;
  Handle handle_;
};

/// Whether `path` is a readable HDF5 file, by its content.
bool is_hdf5(const std::filesystem::path& path);

}  // namespace rldecon::io::hdf5
