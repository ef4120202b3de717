#include "src/formats/zarr/store.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <span>

#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::zarr {
namespace {

std::filesystem::file_type type_of_entry(const File& folder, const char* name) {
  using enum std::filesystem::file_type;
  struct stat status {};
  if (::fstatat(folder.descriptor(), name, &status, AT_SYMLINK_NOFOLLOW) != 0) return not_found;
  if (S_ISDIR(status.st_mode)) return directory;
  return S_ISREG(status.st_mode) ? regular : unknown;
}

bool is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

/// Python writes NaN and Infinity as bare words, which JSON does not allow.
std::string with_non_finite_quoted(std::string_view text) {
  std::string quoted;
  bool in_string = false;
  while (!text.empty()) {
    std::size_t length = in_string && text.front() == '\\' ? 2 : 1;
    in_string = in_string != (text.front() == '"');
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) length = word.size();
    }
    const std::string_view piece = text.substr(0, length);
    const char* quote = length > 2 ? "\"" : "";
    quoted.append(quote).append(piece).append(quote);
    text.remove_prefix(piece.size());
  }
  return quoted;
}

}  // namespace

bool has_store_name(const std::filesystem::path& path) {
  return lower_case_extension(path) == ".zarr";
}

bool is_store(const std::filesystem::path& path) {
  const bool named = has_store_name(path.has_filename() ? path : path.parent_path()) ||
                     path.extension() == ".partial";
  return !path.empty() && (metadata_file(path) || (named && is_there(path / "0/zarr.json")));
}

std::optional<std::filesystem::path> metadata_file(const std::filesystem::path& folder) {
  for (const char* name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (is_there(folder / name)) return folder / name;
  }
  return std::nullopt;
}

std::string key_in(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + "/" + name;
}

Store::Store(const std::filesystem::path& folder, const std::string& name)
    : top_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), name) {
  if (top_.descriptor() < 0) {
    throw InputError(name + ": cannot open it: " + std::generic_category().message(errno));
  }
}

std::optional<File> Store::open(const std::string& key, bool make_folders) const {
  File file;
  int folder = top_.descriptor();
  for (const std::filesystem::path& part : std::filesystem::path(key.empty() ? "." : key)) {
    if (part.empty()) continue;
    if (part == ".." || part.is_absolute() || key.find('\0') != std::string::npos) {
      throw Malformed("the path " + excerpt(key) + " leads outside the store");
    }
    if (make_folders && ::mkdirat(folder, part.c_str(), 0777) != 0 && errno != EEXIST) {
      throw_failed_write();
    }
    // Without O_NONBLOCK, opening a named pipe would hang before it could be refused.
    folder = ::openat(folder, part.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (folder < 0) {
      if (errno == ENOENT) return std::nullopt;
      const std::string cause =
          errno == ELOOP ? "a link could lead outside the store; copy the store with cp -rL"
                         : std::generic_category().message(errno);
      throw Malformed("cannot open " + excerpt(key) + ": " + cause);
    }
    file = File(folder, top_.name());
  }
  return file;
}

std::optional<File> Store::find(const std::string& key) const {
  std::optional<File> file = open(key, false);
  struct stat status {};
  if (file && (::fstat(file->descriptor(), &status) != 0 || !S_ISREG(status.st_mode))) {
    throw Malformed(excerpt(key) + " is not a regular file");
  }
  return file;
}

nlohmann::json Store::read_json(const std::string& key) const {
  const std::optional<File> file = find(key);
  if (!file) return {};
  if (file->size() > kMaxDescriptionBytes) throw Malformed(excerpt(key) + " is too large");
  const std::string text = with_non_finite_quoted(file->read_text(0, file->size()));
  nlohmann::json object = parse_json_object(text);
  if (object.empty() && !nlohmann::json::accept(text)) {
    throw Malformed(excerpt(key) + " is truncated or damaged: it is not JSON");
  }
  return object;
}

std::vector<std::string> Store::list(const std::string& key,
                                     std::filesystem::file_type type) const {
  std::vector<std::filesystem::path> names;
  if (const std::optional<File> folder = open(key, false)) {
    dirent** entries = nullptr;
    const int count = ::scandirat(folder->descriptor(), ".", &entries, nullptr, nullptr);
    for (dirent* entry : std::span(entries, std::max(count, 0))) {
      const std::string name = entry->d_name;
      std::free(entry);  // NOLINT(*-no-malloc)
      if (name != "." && name != ".." && type_of_entry(*folder, name.c_str()) == type) {
        names.emplace_back(name);
      }
    }
    std::free(static_cast<void*>(entries));  // NOLINT(*-no-malloc)
  }
  sort_by_name(names);
  return {names.begin(), names.end()};
}

bool Store::is_at(const std::filesystem::path& folder) const {
  struct stat ours {};
  struct stat theirs {};
  return ::fstat(top_.descriptor(), &ours) == 0 && ::stat(folder.c_str(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void Store::throw_failed_write() const {
  if (const int error = errno; error != ENOENT) throw_write_error(top_.name(), error);
  throw StorageError(top_.name() + ": another process has removed it, or taken these frames over");
}

File Store::create(const std::string& name) const {
  const int descriptor =
      ::openat(top_.descriptor(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) throw_failed_write();
  return {descriptor, top_.name()};
}

void Store::move(const std::string& name, const std::string& key) const {
  const std::filesystem::path path = key;
  const std::optional<File> folder =
      naming_errors(top_.name(), [&] { return open(path.parent_path(), true); });
  if (!folder || ::renameat(top_.descriptor(), name.c_str(), folder->descriptor(),
                            path.filename().c_str()) != 0) {
    throw_failed_write();
  }
}

void Store::remove(const std::string& name) const {
  ::unlinkat(top_.descriptor(), name.c_str(), 0);
}

void Store::remove_key(const std::string& key) const {
  const std::filesystem::path path = key;
  const auto folder = naming_errors(top_.name(), [&] { return open(path.parent_path(), false); });
  if (folder) ::unlinkat(folder->descriptor(), path.filename().c_str(), 0);
}

}  // namespace rldecon::io::zarr
