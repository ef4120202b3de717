#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "src/formats/file.hpp"

namespace rldecon::io::zarr {

/// Whether the name ends in .zarr, in any case.
bool has_store_name(const std::filesystem::path& path);
/// Whether this folder is a Zarr array or group, or one that rldecon is still writing.
bool is_store(const std::filesystem::path& path);
/// The file that describes the array or group in this folder, if there is one.
std::optional<std::filesystem::path> metadata_file(const std::filesystem::path& folder);

/// The images in the `labels` group of the store's image or, without that group, the store itself.
/// Throws Malformed.
std::vector<std::filesystem::path> label_images(const std::filesystem::path& folder);

/// "a/b", or "b" if `folder` is the top of the store.
std::string key_in(const std::string& folder, const std::string& name);

/// The folder of a Zarr store. Every access goes through here, and follows neither ".." nor a link,
/// so nothing in a store can lead outside it. It stays usable when the folder is renamed. Any
/// thread may call. A key that cannot be followed throws Malformed.
class Store {
 public:
  /// Errors call it `name`.
  Store(const std::filesystem::path& folder, const std::string& name);

  /// Nothing if there is no such file.
  [[nodiscard]] std::optional<File> find(const std::string& key) const;
  /// A JSON object, or null if there is no such file.
  [[nodiscard]] nlohmann::json read_json(const std::string& key) const;
  /// The names of what is of this type in a folder, in natural order.
  [[nodiscard]] std::vector<std::string> list(const std::string& key,
                                              std::filesystem::file_type type) const;
  [[nodiscard]] bool is_at(const std::filesystem::path& folder) const;

  /// Files are made at the top of the store, and moved to their keys once they are on the disk.
  [[nodiscard]] File create(const std::string& name) const;
  void move(const std::string& name, const std::string& key) const;
  void remove(const std::string& name) const;
  void remove_key(const std::string& key) const;

 private:
  [[nodiscard]] std::optional<File> open(const std::string& key, bool make_folders) const;
  [[noreturn]] void throw_failed_write() const;

  File top_;
};

}  // namespace rldecon::io::zarr
