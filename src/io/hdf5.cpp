#include "src/io/hdf5.hpp"

#include <cerrno>

#include "rldecon/error.hpp"
#include "src/io/file.hpp"
#include "src/io/text.hpp"

namespace rldecon::io::hdf5 {
namespace {

/// Keeps a damaged header from sizing an allocation.
constexpr hssize_t kMostAttributeItems = 1 << 20;

std::recursive_mutex& library_mutex() {
  // HDF5's exit handler crashes on a file whose closing failed, as it does on a full disk.
  [[maybe_unused]] static const herr_t no_exit_handler = H5dont_atexit();
  static std::recursive_mutex mutex;
  return mutex;
}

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

Lock::Lock() : lock_(library_mutex()) { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

Handle::~Handle() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

File File::open(const std::filesystem::path& path) {
  io::File::open(path);  // For its plainer errors.
  const Lock lock;
  File file(path, false);
  const Handle access = file.own(H5Pcreate(H5P_FILE_ACCESS));
  // Cluster file systems often have no locks.
  file.check(H5Pset_file_locking(access, true, /*ignore_when_disabled=*/true));
  file.handle_ = file.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  return file;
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
  // The caller has claimed the file, and on NFS that lock would shut HDF5's own out.
  check(H5Pset_file_locking(access, false, true));
  // Buffered samples would meet a full disk only as their dataset closes, where the failure is lost
  // and HDF5 1.14 is left with a dangling handle.
  check(H5Pset_sieve_buf_size(access, 0));
  return access;
}

void File::check(std::int64_t status) const {
  if (status >= 0) return;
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

void File::store_attribute(hid_t object, const char* key, hid_t type, std::optional<hsize_t> count,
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
  store_attribute(object, key, type, std::nullopt, static_cast<const void*>(&characters));
}

void File::write_attribute(hid_t object, const char* key, double number) const {
  store_attribute(object, key, H5T_NATIVE_DOUBLE, std::nullopt, &number);
}

void File::write_attribute(hid_t object, const char* key, std::int64_t number) const {
  store_attribute(object, key, H5T_NATIVE_INT64, std::nullopt, &number);
}

void File::write_attribute(hid_t object, const char* key,
                           const std::vector<double>& numbers) const {
  store_attribute(object, key, H5T_NATIVE_DOUBLE, numbers.size(), numbers.data());
}

void File::write_attribute(hid_t object, const char* key,
                           const std::vector<std::int64_t>& numbers) const {
  store_attribute(object, key, H5T_NATIVE_INT64, numbers.size(), numbers.data());
}

std::optional<std::string> File::text_attribute(hid_t object, const char* key) const {
  if (H5Aexists(object, key) <= 0) return std::nullopt;
  const Handle attribute = own(H5Aopen(object, key, H5P_DEFAULT));
  const Handle type = own(H5Aget_type(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(own(H5Aget_space(attribute)));
  if (H5Tget_class(type) != H5T_STRING || count < 1 || count > kMostAttributeItems)
    return std::nullopt;

  std::string text;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> items(count);
    check(H5Aread(attribute, type, static_cast<void*>(items.data())));
    for (char* item : items) {
      if (item != nullptr) text += item;
      H5free_memory(item);
    }
  } else {
    text.resize(H5Aget_storage_size(attribute));
    if (text.size() != H5Tget_size(type) * count) return std::nullopt;
    check(H5Aread(attribute, type, text.data()));
    std::erase(text, '\0');
  }
  return text;
}

std::optional<std::vector<double>> File::number_attribute(hid_t object, const char* key) const {
  if (H5Aexists(object, key) <= 0) return std::nullopt;
  const Handle attribute = own(H5Aopen(object, key, H5P_DEFAULT));
  const H5T_class_t kind = H5Tget_class(own(H5Aget_type(attribute)));
  const hssize_t count = H5Sget_simple_extent_npoints(own(H5Aget_space(attribute)));
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || count < 0 || count > kMostAttributeItems) {
    return std::nullopt;
  }
  std::vector<double> numbers(count);
  if (count > 0) check(H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()));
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

std::pair<Handle, Handle> File::select_block(hid_t dataset, const std::vector<hsize_t>& start,
                                             const std::vector<hsize_t>& count) const {
  Handle stored = own(H5Dget_space(dataset));
  const int rank = H5Sget_simple_extent_ndims(stored);
  if (rank != std::ssize(start) || rank != std::ssize(count)) {
    throw InputError(name_ + ": a dataset has " + std::to_string(rank) + " axes, not " +
                     std::to_string(count.size()));
  }
  check(H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  return {own(H5Screate_simple(rank, count.data(), nullptr)), std::move(stored)};
}

void File::read_block(hid_t dataset, const std::vector<hsize_t>& start,
                      const std::vector<hsize_t>& count, hid_t memory_type, void* data) const {
  const auto [memory, stored] = select_block(dataset, start, count);
  check(H5Dread(dataset, memory_type, memory, stored, H5P_DEFAULT, data));
}

void File::write_block(hid_t dataset, const std::vector<hsize_t>& start,
                       const std::vector<hsize_t>& count, hid_t memory_type,
                       const void* data) const {
  const auto [memory, stored] = select_block(dataset, start, count);
  check(H5Dwrite(dataset, memory_type, memory, stored, H5P_DEFAULT, data));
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
