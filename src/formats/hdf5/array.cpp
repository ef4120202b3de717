#include "src/formats/hdf5/array.hpp"

#include <lzf.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

using hdf5::Handle;

constexpr H5Z_filter_t kLzfFilter = 32000;

/// h5py's filter: a chunk is one LZF stream, and the third parameter is its size. Gives the bytes
/// decoded, or 0 for a failure.
std::size_t decode_lzf(unsigned flags, std::size_t parameter_count, const unsigned* parameters,
                       std::size_t stored, std::size_t* capacity, void** buffer) {
  constexpr std::size_t kMaxLzfRatio = 88;   // A copy of 264 bytes takes three.
  constexpr std::size_t kChecksumBytes = 4;  // Old versions of h5py add one before compressing.
  const std::size_t chunk = parameter_count >= 3 ? parameters[2] : 0;
  void* decoded = (flags & H5Z_FLAG_REVERSE) != 0 && chunk > 0 && chunk <= stored * kMaxLzfRatio
                      ? H5allocate_memory(chunk + kChecksumBytes, false)
                      : nullptr;
  // HDF5 would take what follows a short chunk in memory for its samples.
  const std::size_t bytes =
      decoded == nullptr ? 0 : lzf_decompress(*buffer, stored, decoded, chunk + kChecksumBytes);
  if (bytes == 0 || bytes < chunk) {
    H5free_memory(decoded);
    return 0;
  }
  H5free_memory(std::exchange(*buffer, decoded));
  *capacity = chunk + kChecksumBytes;
  return bytes;
}

/// A file need not name its filters. These numbers are from The HDF Group's register.
std::string filter_name(H5Z_filter_t filter, const std::string& stated) {
  static const std::map<H5Z_filter_t, std::string> known{
      {4, "szip"},           {307, "bzip2"}, {32001, "blosc"}, {32004, "lz4"},
      {32008, "bitshuffle"}, {32013, "zfp"}, {32015, "zstd"},  {32026, "blosc2"}};
  return known.contains(filter) ? known.at(filter) : stated;
}

/// Throws Malformed if a filter in these creation properties is not installed, and names it.
void require_hdf5_filters(const hdf5::File& file, hid_t creation) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    // Scale-offset shortens a chunk first, which decode_lzf would take for damage.
    if (filter != kLzfFilter || H5Pget_filter_by_id2(creation, H5Z_FILTER_SCALEOFFSET, nullptr,
                                                     nullptr, nullptr, 0, nullptr, nullptr) >= 0) {
      throw Malformed(
          "the dataset needs the HDF5 filter {} ({}); point HDF5_PLUGIN_PATH at its plugin, or "
          "save the file with gzip",
          excerpt(filter_name(filter, name.data())), filter);
    }
    const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, kLzfFilter, 0, 1, "lzf", nullptr, nullptr, decode_lzf};
    file.check(H5Zregister(&lzf));
  }
}

std::vector<hsize_t> chunk_shape(const hdf5::File& file, hid_t dataset) {
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) != H5D_CHUNKED) return {};
  std::vector<hsize_t> chunk(file.shape_of(dataset).size());
  file.check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
  if (std::ranges::count(chunk, 0) > 0) throw Malformed("the dataset's chunks are empty");
  return chunk;
}

double product_of(std::span<const hsize_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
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
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_FLOAT) return SampleType::real(bits);
  if (kind == H5T_INTEGER) return SampleType::integer(H5Tget_sign(type) != H5T_SGN_NONE, bits);
  const bool is_h5py_bool = kind == H5T_ENUM && H5Tget_nmembers(type) == 2;
  return is_h5py_bool ? std::optional(SampleType::integer(false, 1)) : std::nullopt;
}

void check_hdf5_storage(const hdf5::File& file, hid_t dataset) {
  const Handle creation = file.own(H5Dget_create_plist(dataset));
  require_hdf5_filters(file, creation);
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
    throw Malformed(
        "the header claims {} bytes, but the file stores {}; it is damaged or was never filled",
        claimed, stored);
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
  for (const auto& [path, length] : sources.files) {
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
  files.emplace_back(own, end);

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
      files.emplace_back(name.data(), offset + bytes);
    }
  }

  std::size_t mappings = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) file.check(H5Pget_virtual_count(creation, &mappings));
  for (std::size_t i = 0; i < mappings; ++i) {
    file.check(H5Pget_virtual_filename(creation, i, name.data(), name.size() - 1));
    const std::filesystem::path source = own.parent_path() / name.data();
    const auto is_source = [&](const auto& known) { return known.first == source; };
    if (std::ranges::any_of(files, is_source) || !hdf5::is_hdf5(source)) continue;
    // HDF5 opens a source like this, and reads the fill value for one that it cannot open.
    const Handle opened(
        H5Fopen(source.c_str(), H5F_ACC_RDONLY, file.own(H5Fget_access_plist(its_file))));
    if (opened < 0) {
      hdf5::File::open(source);  // This reports every cause but a lock that was refused.
      throw Malformed("HDF5 cannot lock " + source.string() +
                      ", which holds part of the dataset; set HDF5_USE_FILE_LOCKING=FALSE");
    }
    file.check(H5Fget_eoa(opened, &end));
    files.emplace_back(source, end);
  }
}

void Hdf5Sources::require_whole() const {
  for (const auto& [path, length] : files) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    if (!error && size < length) File::open(path).require(0, length);
  }
}

}  // namespace rldecon::io
