#include "src/formats/hdf5/library.hpp"

#include <fmt/ranges.h>

#include <cerrno>

#include "rldecon/error.hpp"
#include "src/formats/file.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::hdf5 {
namespace {

/// Keeps a damaged header from sizing an allocation.
constexpr hssize_t kMostAttributeItems = 1 << 20;

std::recursive_mutex library_mutex;

/// The innermost description on the error stack, which is nearest to the cause.
std::string deepest_error() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  return cause.empty() ? "an HDF5 call failed" : cause;
}

/// HDF5 passes on a system error only as "errno = 28" within its description.
std::optional<int> errno_in(std::string_view description) {
  constexpr std::string_view kLabel = "errno = ";
  const std::size_t start = description.rfind(kLabel);
  if (start == std::string_view::npos) return std::nullopt;
  description.remove_prefix(start + kLabel.size());
  return parse_number<int>(description.substr(0, description.find(',')));
}

}  // namespace

Lock::Lock() : lock_(library_mutex) {
  // HDF5's exit handler crashes on a file whose closing failed, as it does on a full disk.
  [[maybe_unused]] static const herr_t no_exit_handler = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Handle::~Handle() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

File File::open(const std::filesystem::path& path) {
  io::File::open(path);  // For its plainer errors.
  const Lock lock;
  File file(path, false);
  file.handle_ = file.open_for_reading(
      [&](hid_t access) { return H5Fopen(path.c_str(), H5F_ACC_RDONLY, access); });
  return file;
}

Handle File::open_for_reading(const std::function<hid_t(hid_t)>& open) const {
  const Handle access = own(H5Pcreate(H5P_FILE_ACCESS));
  // Readers keep their own buffers, which they can count. The index of a million chunks would fill
  // the default cache of metadata, which takes several times its nominal 32 MB.
  check(H5Pset_cache(access, 0, 1, 0, 0));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Pget_mdc_config(access, &cache));
  cache.min_size = cache.initial_size = cache.max_size = 512 << 10;
  check(H5Pset_mdc_config(access, &cache));
  // The lock shows whether a program is writing the file. HDF5 forgives only ENOSYS for it, but
  // cluster file systems also answer ENOLCK, EOPNOTSUPP and 524.
  for (const bool locking : {true, false}) {
    check(H5Pset_file_locking(access, locking, /*ignore_when_disabled=*/true));
    if (const hid_t id = open(access); id >= 0) return Handle(id);
    if (errno_in(deepest_error()) == EAGAIN) break;
  }
  fail();
}

Handle File::open_object(const std::string& path) const {
  const Handle links = own(H5Pcreate(H5P_LINK_ACCESS));
  std::string linked;
  const auto note_file = [](const char*, const char*, const char* file, const char*, unsigned*,
                            hid_t, void* name) -> herr_t {
    *static_cast<std::string*>(name) = file;
    return 0;
  };
  check(H5Pset_elink_cb(links, note_file, &linked));
  try {
    return open_for_reading([&](hid_t access) {
      check(H5Pset_elink_fapl(links, access));
      return H5Oopen(handle_, path.c_str(), links);
    });
  } catch (const InputError&) {
    if (linked.empty()) throw;
  }
  throw InputError(name_ + ": " + excerpt(path) + " lies in the linked file " + excerpt(linked) +
                   ", which is missing or damaged; keep the files together");
}

bool File::has(const std::string& path) const {
  Handle group = own(H5Gopen2(handle_, "/", H5P_DEFAULT));
  std::filesystem::path walked = "/";
  for (const std::filesystem::path& step : std::filesystem::path(path).relative_path()) {
    if (step.empty()) continue;
    if (walked != "/") group = open_object(walked);
    if (H5Iget_type(group) != H5I_GROUP || H5Lexists(group, step.c_str(), H5P_DEFAULT) <= 0) {
      return false;
    }
    walked /= step;
  }
  return true;
}

std::vector<std::string> File::names_in(hid_t group) const {
  std::vector<std::string> names;
  const auto collect = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names));
  return names;
}

File File::create(const std::filesystem::path& path, std::string name,
                  const std::function<void(hid_t)>& access) {
  const Lock lock;
  File file(std::move(name), true);
  const Handle properties = file.writing_access();
  if (access) access(properties);
  // The root group would otherwise be dated, and the same run would not give the same bytes.
  const Handle creation = file.own(H5Pcreate(H5P_FILE_CREATE));
  file.check(H5Pset_obj_track_times(creation, false));
  file.handle_ = file.own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, properties));
  return file;
}

File File::extend(const std::filesystem::path& path, std::string name) {
  const Lock lock;
  File file(std::move(name), true);
  file.handle_ = file.own(H5Fopen(path.c_str(), H5F_ACC_RDWR, file.writing_access()));
  return file;
}

Handle File::writing_access() const {
  Handle access = own(H5Pcreate(H5P_FILE_ACCESS));
  // The caller has claimed the file, and on NFS and SMB that lock would shut HDF5's own out.
  check(H5Pset_file_locking(access, false, true));
  // Buffered samples would meet a full disk only as their dataset closes, where the failure is lost
  // and HDF5 1.14 is left with a dangling handle.
  check(H5Pset_sieve_buf_size(access, 0));
  return access;
}

void File::check(std::int64_t status) const {
  if (status < 0) fail();
}

void File::fail() const {
  const std::string cause = deepest_error();
  const std::optional<int> error = errno_in(cause);
  if (writing_) {
    if (error) throw_write_error(name_, *error);
    throw StorageError(name_ + ": cannot write it: HDF5 reports " + excerpt(cause));
  }
  if (error == EAGAIN) throw InputError(name_ + ": another program is writing it; close it there");
  if (cause.find("version") != std::string::npos) {
    throw InputError(name_ + ": the file is damaged, or too new for " H5_VERS_INFO " (" +
                     excerpt(cause) + "); save it without libver='latest'");
  }
  throw InputError(name_ + ": the file is truncated or damaged: HDF5 reports " + excerpt(cause));
}

Handle File::own(hid_t id) const {
  check(id);
  return Handle(id);
}

void File::close() {
  const Lock lock;
  check(H5Fclose(handle_.release()));
}

void File::write_attribute(hid_t object, const char* key, hid_t type, std::optional<hsize_t> count,
                           const void* data) const {
  const Handle space = own(count ? H5Screate_simple(1, &*count, nullptr) : H5Screate(H5S_SCALAR));
  const Handle attribute = own(H5Acreate2(object, key, type, space, H5P_DEFAULT, H5P_DEFAULT));
  if (count != 0U) check(H5Awrite(attribute, type, data));
}

void File::write_attribute(hid_t object, const char* key, const std::string& text) const {
  // Variable-length UTF-8 is what h5py turns into a str, and it has no limit of 64 KB.
  const Handle type = own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  const char* characters = text.c_str();
  write_attribute(object, key, type, std::nullopt, static_cast<const void*>(&characters));
}

void File::write_attribute(hid_t object, const char* key,
                           const std::vector<double>& numbers) const {
  write_attribute(object, key, H5T_NATIVE_DOUBLE, numbers.size(), numbers.data());
}

std::string File::text_attribute(hid_t object, const char* key) const {
  return fmt::to_string(fmt::join(texts_attribute(object, key), ""));
}

std::vector<std::string> File::texts_attribute(hid_t object, const char* key) const {
  if (H5Aexists(object, key) <= 0) return {};
  const Handle attribute = own(H5Aopen(object, key, H5P_DEFAULT));
  const Handle type = own(H5Aget_type(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(own(H5Aget_space(attribute)));
  if (H5Tget_class(type) != H5T_STRING || count < 1 || count > kMostAttributeItems) return {};

  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> items(count);
    check(H5Aread(attribute, type, static_cast<void*>(items.data())));
    for (char* item : items) {
      texts.emplace_back(item == nullptr ? "" : item);
      H5free_memory(item);
    }
    return texts;
  }
  const std::size_t length = H5Tget_size(type);
  if (H5Aget_storage_size(attribute) != length * count) return {};
  std::string all(length * count, '\0');
  check(H5Aread(attribute, type, all.data()));
  for (hssize_t i = 0; i < count; ++i) {
    std::erase(texts.emplace_back(all, i * length, length), '\0');
  }
  return texts;
}

std::vector<double> File::number_attribute(hid_t object, const char* key) const {
  if (H5Aexists(object, key) <= 0) return {};
  const Handle attribute = own(H5Aopen(object, key, H5P_DEFAULT));
  const H5T_class_t kind = H5Tget_class(own(H5Aget_type(attribute)));
  const hssize_t count = H5Sget_simple_extent_npoints(own(H5Aget_space(attribute)));
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || count < 1 || count > kMostAttributeItems)
    return {};
  std::vector<double> numbers(count);
  check(H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()));
  return numbers;
}

std::vector<hsize_t> File::shape_of(hid_t dataset) const {
  const Handle space = own(H5Dget_space(dataset));
  const int rank = H5Sget_simple_extent_ndims(space);
  check(rank);
  std::vector<hsize_t> shape(rank);
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  return shape;
}

bool is_hdf5(const std::filesystem::path& path) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1A\n";
  try {
    const io::File file = io::File::open(path);
    // The signature may follow a user block of 512 bytes times a power of two.
    for (std::uint64_t offset = 0; offset + kSignature.size() <= file.size();
         offset = offset == 0 ? 512 : 2 * offset) {
      if (file.read_text(offset, kSignature.size()) == kSignature) return true;
    }
    return false;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace rldecon::io::hdf5
