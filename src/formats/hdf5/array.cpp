#include "src/formats/hdf5/array.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "src/formats/limits.hpp"

namespace rldecon::io {
namespace {

using hdf5::Handle;

std::vector<hsize_t> chunk_shape(const hdf5::File& file, hid_t dataset) {
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
  std::vector<hsize_t> chunk(file.shape_of(dataset).size());
  file.check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
  if (std::ranges::count(chunk, 0) > 0) throw Malformed("the dataset's chunks are empty");
  return chunk;
}

double product_of(std::span<const hsize_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, [](double product, hsize_t size) {
    return product * static_cast<double>(size);
  });
}

double bytes_of(const hdf5::File& file, hid_t dataset, std::span<const hsize_t> sizes) {
  return product_of(sizes) * static_cast<double>(H5Tget_size(file.own(H5Dget_type(dataset))));
}

/// HDF5 gives a fill value for what was never written, as after an acquisition that stopped early.
bool may_have_gaps(const Hdf5Array& array) {
  std::vector<hsize_t> chunks = array.chunk;
  if (chunks.empty()) return H5Dget_storage_size(array.dataset) == 0;
  for (std::size_t i = 0; i < chunks.size(); ++i) chunks[i] = (array.shape[i] - 1) / chunks[i] + 1;
  const Handle space = array.file->own(H5Dget_space(array.dataset));
  hsize_t written = 0;
  array.file->check(H5Dget_num_chunks(array.dataset, space, &written));
  return static_cast<double>(written) < product_of(chunks);
}

}  // namespace

std::optional<SampleType> hdf5_sample_type(const hdf5::File& file, hid_t dataset) {
  const Handle type = file.own(H5Dget_type(dataset));
  const std::size_t bytes = H5Tget_size(type);
  if (!std::has_single_bit(bytes) || bytes > 8) return std::nullopt;
  const int bits = static_cast<int>(8 * bytes);
  switch (H5Tget_class(type)) {
    case H5T_FLOAT:
      return SampleType{SampleType::Kind::floating, bits};
    case H5T_INTEGER:
      return SampleType{H5Tget_sign(type) == H5T_SGN_NONE ? SampleType::Kind::unsigned_integer
                                                          : SampleType::Kind::signed_integer,
                        bits};
    case H5T_ENUM:  // h5py's bool
      if (H5Tget_nmembers(type) != 2) return std::nullopt;
      return SampleType{SampleType::Kind::unsigned_integer, 1};
    default:
      return std::nullopt;
  }
}

void check_hdf5_storage(const hdf5::File& file, hid_t dataset) {
  require_hdf5_filters(file, dataset);
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) == H5D_VIRTUAL) return;  // Its data lie in other files.

  // Unwritten parts are legal, so a claim is refused only when it is both large and far off.
  constexpr double kHarmlessBytes = 16e6;
  const double claimed = std::max(bytes_of(file, dataset, file.shape_of(dataset)),
                                  bytes_of(file, dataset, chunk_shape(file, dataset)));
  hsize_t stored = H5Dget_storage_size(dataset);
  if (H5Pget_external_count(creation) == 0) {
    hsize_t file_bytes = 0;
    file.check(H5Fget_filesize(file.own(H5Iget_file_id(dataset)), &file_bytes));
    stored = std::min(stored, file_bytes);
  }
  const std::uint64_t ratio = H5Pget_nfilters(creation) == 0 ? kMaxDeflateRatio : kMaxCodecRatio;
  if (claimed > kHarmlessBytes + static_cast<double>(stored) * static_cast<double>(ratio)) {
    throw Malformed("the header claims " + fmt::to_string(claimed) +
                    " bytes, but the file stores " + std::to_string(stored) +
                    "; it is damaged or was never filled");
  }
}

Hdf5Array::Hdf5Array(std::shared_ptr<const hdf5::File> its_file, Handle opened)
    : file(std::move(its_file)), dataset(std::move(opened)) {
  const auto stored =
      H5Iget_type(dataset) == H5I_DATASET ? hdf5_sample_type(*file, dataset) : std::nullopt;
  if (!stored) throw Malformed("the dataset holds neither integers nor real numbers");
  type = *stored;
  for (const hsize_t size : file->shape_of(dataset)) shape.push_back(static_cast<Index>(size));
  chunk = chunk_shape(*file, dataset);
}

void Hdf5Array::check(DatasetInfo& info) const {
  label_axes(shape);
  check_hdf5_storage(*file, dataset);
  const auto add_once = [](auto& list, const auto& item) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  };
  add_once(info.files, std::filesystem::path(file->name()));
  const Hdf5Sources sources(*file, dataset);
  sources.require_whole();
  for (const std::filesystem::path& path : sources.paths()) {
    std::error_code ignored;
    if (!std::filesystem::equivalent(path, file->name(), ignored)) add_once(info.files, path);
  }
  if (may_have_gaps(*this)) {
    add_once(info.notes, std::string("the file itself does not store all of the dataset; "
                                     "what is missing reads as the fill value"));
  }
}

Hdf5Sources::Hdf5Sources(const hdf5::File& file, hid_t dataset) {
  std::array<char, 4096> name{};
  file.check(H5Fget_name(dataset, name.data(), name.size() - 1));
  const std::filesystem::path own = name.data();
  const Handle its_file = file.own(H5Iget_file_id(dataset));
  haddr_t end = 0;
  file.check(H5Fget_eoa(its_file, &end));
  files_.emplace_back(own, end);

  const Handle creation = file.own(H5Dget_create_plist(dataset));
  const double claimed = bytes_of(file, dataset, file.shape_of(dataset));
  auto rest = static_cast<std::uint64_t>(std::min(claimed, 0x1p62));
  for (int i = 0; i < H5Pget_external_count(creation) && rest > 0; ++i) {
    off_t offset = 0;
    hsize_t bytes = 0;
    file.check(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &bytes));
    bytes = std::min<std::uint64_t>(bytes, rest);
    rest -= bytes;
    // One that lies elsewhere is found or reported by HDF5.
    if (std::error_code ignored; std::filesystem::exists(name.data(), ignored)) {
      files_.emplace_back(name.data(), offset + bytes);
    }
  }

  std::size_t mappings = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) file.check(H5Pget_virtual_count(creation, &mappings));
  for (std::size_t i = 0; i < mappings; ++i) {
    file.check(H5Pget_virtual_filename(creation, i, name.data(), name.size() - 1));
    const std::filesystem::path source = own.parent_path() / name.data();
    const auto is_source = [&](const auto& known) { return known.first == source; };
    if (std::ranges::any_of(files_, is_source) || !hdf5::is_hdf5(source)) continue;
    // HDF5 opens a source like this, and reads the fill value for one that it cannot open.
    const Handle opened(
        H5Fopen(source.c_str(), H5F_ACC_RDONLY, file.own(H5Fget_access_plist(its_file))));
    if (opened < 0) {
      hdf5::File::open(source);  // This reports every cause but a lock that was refused.
      throw Malformed("HDF5 cannot lock " + source.string() +
                      ", which holds part of the dataset; set HDF5_USE_FILE_LOCKING=FALSE");
    }
    file.check(H5Fget_eoa(opened, &end));
    files_.emplace_back(source, end);
  }
}

std::vector<std::filesystem::path> Hdf5Sources::paths() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(files_.size());
  for (const auto& [path, length] : files_) paths.push_back(path);
  return paths;
}

void Hdf5Sources::require_whole() const {
  for (const auto& [path, length] : files_) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    if (!error && size < length) File::open(path).require(0, length);
  }
}

}  // namespace rldecon::io
