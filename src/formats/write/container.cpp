#include "src/formats/write/container.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "src/formats/folder.hpp"
#include "src/formats/limits.hpp"
#include "src/formats/npy/header.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io {
namespace {

SampleType stored_type(OutputType type) {
  return type == OutputType::uint16 ? SampleType{SampleType::Kind::unsigned_integer, 16}
                                    : SampleType{SampleType::Kind::floating, 32};
}

void check_output_options(OutputFormat format, const Dimensions& dimensions,
                          const WriteOptions& options) {
  check_plane_size(dimensions.volume.height, dimensions.volume.width);
  count_planes(std::array{dimensions.frames, dimensions.channels, dimensions.volume.depth});
  if (!(options.scale > 0) || !std::isfinite(options.scale))
    throw Malformed("--scale must be a positive number");
  if (options.scale != 1 && options.type != OutputType::uint16)
    throw Malformed("--scale needs --dtype uint16");
  if (format == OutputFormat::npy && options.compression != Compression::none) {
    throw Malformed("a .npy file cannot be compressed; write a .h5 or a .tif");
  }
}

std::string npy_header_of(const OutputLayout& layout) {
  return format_npy_header({.type = layout.type, .shape = layout.shape()}, layout.data_alignment());
}

}  // namespace

OutputFormat output_format(const std::filesystem::path& path) {
  const std::string extension = lower_case_extension(path);
  const bool ome = lower_case_extension(path.stem()) == ".ome";
  if (extension == ".tif" || extension == ".tiff")
    return ome ? OutputFormat::ome_tiff : OutputFormat::imagej;
  if (ome && (extension == ".btf" || extension == ".tf2" || extension == ".tf8"))
    return OutputFormat::ome_tiff;
  if (extension == ".h5" || extension == ".hdf5" || extension == ".hdf") return OutputFormat::hdf5;
  if (extension == ".npy") return OutputFormat::npy;
  if (zarr::has_store_name(path)) return OutputFormat::ome_zarr;
  // A shell completes the name of a store with one.
  if (!path.has_filename() && zarr::has_store_name(path.parent_path()))
    throw InputError(path.string() + ": to write this store, leave out the slash");
  throw InputError(
      path.string() +
      ": cannot tell the output's format; end its name in .tif, .ome.tif, .ome.zarr, .h5 or .npy");
}

std::uint64_t output_bytes(const Dimensions& dimensions, const WriteOptions& options) {
  constexpr std::uint64_t kHead = 8192;
  constexpr std::uint64_t kDirectory = 256;
  const std::uint64_t planes = dimensions.volume_count() * dimensions.volume.depth;
  return kHead +
         planes * (kDirectory + dimensions.volume.plane_size() * stored_type(options.type).bytes());
}

OutputLayout::OutputLayout(const std::filesystem::path& path, const Dimensions& size,
                           const WriteOptions& options)
    : format(output_format(path)),
      dimensions(size),
      type(stored_type(options.type)),
      compressed(options.compression != Compression::none),
      axes(std::string(options.recording || size.frames > 1 ? "T" : "") +
           (size.channels > 1 ? "C" : "") + (options.flat ? "YX" : "ZYX")),
      strip_height(size.volume.height) {
  naming_errors(path, [&] { check_output_options(format, dimensions, options); });
  // Long enough for deflate's window, and short enough to share a plane among threads and to fit
  // HDF5's default chunk cache.
  constexpr Index kStripBytes = 512 << 10;
  if (compressed) strip_height = std::clamp<Index>(kStripBytes / row_bytes(), 1, strip_height);
}

std::vector<Index> OutputLayout::shape() const {
  std::vector<Index> sizes{dimensions.volume.height, dimensions.volume.width};
  if (axes.ends_with("ZYX")) sizes.insert(sizes.begin(), dimensions.volume.depth);
  if (dimensions.channels > 1) sizes.insert(sizes.begin(), dimensions.channels);
  if (axes.front() == 'T') sizes.insert(sizes.begin(), dimensions.frames);
  return sizes;
}

Index OutputLayout::plane_position(Slot slot, Index z) const {
  return format == OutputFormat::imagej
             ? (slot.frame * dimensions.volume.depth + z) * dimensions.channels + slot.channel
             : volume_index(slot) * dimensions.volume.depth + z;
}

std::uint64_t OutputLayout::data_alignment() const {
  return plane_bytes() >= DirectWriter::kLeastBytes ? DirectWriter::kAlignment : 64;
}

std::string describe_layout(const Dimensions& dimensions, SampleType type, double scale,
                            Index strip_height) {
  return fmt::format(
      "{} x {} volumes of {} {}{}{}", dimensions.frames, dimensions.channels,
      to_string(dimensions.volume), to_string(type),
      scale == 1 ? "" : fmt::format(" at scale {}", scale),
      strip_height == 0 ? "" : fmt::format(", compressed in strips of {} rows", strip_height));
}

Head npy_head(const OutputLayout& layout) { return {npy_header_of(layout).size()}; }

void finish_npy(const OutputLayout& layout, const FilledFile& filled) {
  // The header may hold no other keys, but NumPy ignores what follows the samples.
  filled.file.write(filled.end, to_json(filled.provenance));
  filled.file.write(0, npy_header_of(layout));
}

}  // namespace rldecon::io
