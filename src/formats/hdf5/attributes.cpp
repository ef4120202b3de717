#include <fmt/ranges.h>

#include "src/formats/hdf5/library.hpp"

namespace rldecon::io::hdf5 {
namespace {

/// Keeps a damaged header from sizing an allocation.
constexpr hssize_t kMostAttributeItems = 1 << 20;

}  // namespace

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

}  // namespace rldecon::io::hdf5
