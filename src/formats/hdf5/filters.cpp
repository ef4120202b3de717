#include <lzf.h>

#include <algorithm>
#include <array>
#include <map>

#include "src/formats/hdf5/array.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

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

}  // namespace

void require_hdf5_filters(const hdf5::File& file, hid_t dataset) {
  const hdf5::Handle creation = file.own(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    // Scale-offset shortens a chunk first, which decode_lzf would take for damage.
    if (filter != kLzfFilter || H5Pget_filter_by_id2(creation, H5Z_FILTER_SCALEOFFSET, nullptr,
                                                     nullptr, nullptr, 0, nullptr, nullptr) >= 0) {
      throw Malformed("the dataset needs the HDF5 filter " +
                      excerpt(filter_name(filter, name.data())) + " (" + std::to_string(filter) +
                      "); point HDF5_PLUGIN_PATH at its plugin, or save the file with gzip");
    }
    const H5Z_class2_t lzf{H5Z_CLASS_T_VERS, kLzfFilter, 0, 1, "lzf", nullptr, nullptr, decode_lzf};
    file.check(H5Zregister(&lzf));
  }
}

}  // namespace rldecon::io
