#include "src/spectrum_file/spectrum_file.hpp"

#include <bit>
#include <memory>

#include "src/spectrum_file/header.hpp"

namespace rldecon::spectrum_file {
namespace {

static_assert(std::endian::native == std::endian::little, "checksums are of little-endian bytes");

using Bin = std::complex<float>;
using Sizes = std::vector<hsize_t>;

constexpr const char* kBinsDataset = "spectrum";

/// What h5py reads as complex64.
hdf5::Handle complex_type(const hdf5::File& file) {
  hdf5::Handle type = file.own(H5Tcreate(H5T_COMPOUND, sizeof(Bin)));
  file.check(H5Tinsert(type, "r", 0, H5T_NATIVE_FLOAT));
  file.check(H5Tinsert(type, "i", sizeof(float), H5T_NATIVE_FLOAT));
  return type;
}

/// Kernels follow each other along the first axis.
Sizes sizes_of_kernels(Shape bins, Index kernels) {
  return {static_cast<hsize_t>(kernels) * bins.depth, static_cast<hsize_t>(bins.height),
          static_cast<hsize_t>(bins.width)};
}

hdf5::Handle space_of_kernels(const hdf5::File& file, Shape bins, Index kernels) {
  return file.own(H5Screate_simple(3, sizes_of_kernels(bins, kernels).data(), nullptr));
}

/// Moves the bins of one kernel with `transfer`, which is H5Dread or H5Dwrite.
void transfer_kernel(const hdf5::File& file, hid_t dataset, Shape shape, Index kernel,
                     std::span<Bin> bins, auto transfer) {
  const hdf5::Handle stored = file.own(H5Dget_space(dataset));
  const Sizes start{static_cast<hsize_t>(kernel) * shape.depth, 0, 0};
  file.check(H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr,
                                 sizes_of_kernels(shape, 1).data(), nullptr));
  file.check(transfer(dataset, complex_type(file), space_of_kernels(file, shape, 1), stored,
                      H5P_DEFAULT, bins.data()));
}

std::vector<std::uint64_t> write_bins(const hdf5::File& file, const SpectrumSource& source) {
  const Shape shape = source.bins_shape();
  const hdf5::Handle space = space_of_kernels(file, shape, source.kernel_count());
  const hdf5::Handle dataset = file.own(H5Dcreate2(file, kBinsDataset, complex_type(file), space,
                                                   H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  std::vector<std::uint64_t> checksums;
  std::vector<Bin> bins(shape.size());
  for (Index kernel = 0; kernel < source.kernel_count(); ++kernel) {
    source.read(kernel, bins);
    checksums.push_back(io::hash64(std::as_bytes(std::span(bins))));
    transfer_kernel(file, dataset, shape, kernel, bins, H5Dwrite);
  }
  return checksums;
}

}  // namespace

StoredSpectrum prepare_spectrum(const io::HashedStack& psf, const Options& options,
                                std::optional<Shape> frame) {
  const auto warnings = std::make_shared<std::vector<std::string>>();
  Options listening = options;
  listening.warn = [warnings, pass_on = options.warn](const std::string& warning) {
    warnings->push_back(warning);
    if (pass_on) pass_on(warning);
  };
  SpectrumSource source = transform_psf(psf.planes, listening, frame);
  return {.source = std::move(source), .psf_hash = psf.hash, .warnings = *warnings};
}

void write_spectrum(const io::AtomicFile& target, const std::filesystem::path& name,
                    const StoredSpectrum& spectrum) {
  const SpectrumSource& source = spectrum.source;
  io::check_free_space(name, sizeof(Bin) * source.kernel_count() * source.bins_shape().size());
  const hdf5::Lock lock;
  // From its version 1.8 on, HDF5 checksums its own structure.
  const auto checksummed = [](hid_t access) {
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
  };
  hdf5::File file = hdf5::File::create(target.temporary_path(), name.string(), checksummed);
  write_header(file, {spectrum, write_bins(file, source)});
  file.close();
}

StoredSpectrum open_spectrum(const std::filesystem::path& path) {
  const hdf5::Lock lock;
  const auto file = std::make_shared<hdf5::File>(hdf5::File::open(path));
  Header header = read_header(*file);
  const Shape shape = header.spectrum.source.bins_shape();
  const auto dataset =
      std::make_shared<hdf5::Handle>(file->own(H5Dopen2(*file, kBinsDataset, H5P_DEFAULT)));
  if (file->shape_of(*dataset) != sizes_of_kernels(shape, std::ssize(header.checksums))) {
    throw_damaged(file->name(), "its spectrum does not have the shape of its grid");
  }
  header.spectrum.source.read = [file, dataset, shape, checksums = header.checksums](
                                    Index kernel, std::span<Bin> bins) {
    const hdf5::Lock reading;
    transfer_kernel(*file, *dataset, shape, kernel, bins, H5Dread);
    if (io::hash64(std::as_bytes(bins)) == checksums[kernel]) return;
    throw_damaged(file->name(),
                  "kernel " + std::to_string(kernel) + " does not match its checksum");
  };
  return header.spectrum;
}

}  // namespace rldecon::spectrum_file
