#include "src/spectrum_file/spectrum_file.hpp"

#include <bit>
#include <memory>

#include "rldecon/error.hpp"
#include "src/spectrum_file/header.hpp"

namespace rldecon::spectrum_file {
namespace {

static_assert(std::endian::native == std::endian::little, "checksums are of little-endian bytes");

using Bin = std::complex<float>;
using Sizes = std::vector<hsize_t>;

constexpr const char* kBinsDataset = "spectrum";

/// What h5py reads as complex64.
io::hdf5::Handle complex_type(const io::hdf5::File& file) {
  io::hdf5::Handle type = file.own(H5Tcreate(H5T_COMPOUND, sizeof(Bin)));
  file.check(H5Tinsert(type, "r", 0, H5T_NATIVE_FLOAT));
  file.check(H5Tinsert(type, "i", sizeof(float), H5T_NATIVE_FLOAT));
  return type;
}

/// Kernels follow each other along the first axis.
Sizes sizes_of_kernels(Shape bins, Index kernels) {
  return {static_cast<hsize_t>(kernels) * bins.depth, static_cast<hsize_t>(bins.height),
          static_cast<hsize_t>(bins.width)};
}

Sizes start_of_kernel(Shape bins, Index kernel) {
  return {static_cast<hsize_t>(kernel) * bins.depth, 0, 0};
}

std::vector<std::uint64_t> write_bins(const io::hdf5::File& file, const SpectrumSource& source) {
  const Shape shape = source.bins_shape();
  const Sizes sizes = sizes_of_kernels(shape, source.kernel_count());
  const io::hdf5::Handle type = complex_type(file);
  const io::hdf5::Handle space = file.own(H5Screate_simple(3, sizes.data(), nullptr));
  const io::hdf5::Handle dataset =
      file.own(H5Dcreate2(file, kBinsDataset, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  std::vector<std::uint64_t> checksums;
  std::vector<Bin> bins(shape.size());
  for (Index kernel = 0; kernel < source.kernel_count(); ++kernel) {
    source.read(kernel, bins);
    checksums.push_back(io::hash64(std::as_bytes(std::span(bins))));
    file.write_block(dataset, start_of_kernel(shape, kernel), sizes_of_kernels(shape, 1), type,
                     bins.data());
  }
  return checksums;
}

/// The bins of an open file.
class BinReader {
 public:
  BinReader(io::hdf5::File file, const Header& header)
      : file_(std::move(file)),
        dataset_(file_.own(H5Dopen2(file_, kBinsDataset, H5P_DEFAULT))),
        type_(complex_type(file_)),
        shape_(header.spectrum.source.bins_shape()),
        checksums_(header.checksums) {
    if (file_.shape_of(dataset_) != sizes_of_kernels(shape_, std::ssize(checksums_))) {
      throw_damaged(file_.name(), "its spectrum does not have the shape of its grid");
    }
  }

  void read(Index kernel, std::span<Bin> bins) const {
    const io::hdf5::Lock lock;
    file_.read_block(dataset_, start_of_kernel(shape_, kernel), sizes_of_kernels(shape_, 1), type_,
                     bins.data());
    if (io::hash64(std::as_bytes(bins)) != checksums_[kernel]) {
      throw_damaged(file_.name(),
                    "kernel " + std::to_string(kernel) + " does not match its checksum");
    }
  }

 private:
  io::hdf5::File file_;
  io::hdf5::Handle dataset_;
  io::hdf5::Handle type_;
  Shape shape_;
  std::vector<std::uint64_t> checksums_;
};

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
  const io::hdf5::Lock lock;
  // From its version 1.8 on, HDF5 checksums its own structure.
  const auto checksummed = [](hid_t access) {
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
  };
  io::hdf5::File file = io::hdf5::File::create(target.temporary_path(), name.string(), checksummed);
  write_header(file, {spectrum, write_bins(file, source)});
  file.close();
}

bool is_spectrum_file(const std::string& input) {
  const io::hdf5::Lock lock;
  return io::hdf5::is_hdf5(input) && has_format_mark(io::hdf5::File::open(input));
}

StoredSpectrum open_spectrum(const std::filesystem::path& path) {
  const io::hdf5::Lock lock;
  io::hdf5::File file = io::hdf5::File::open(path);
  Header header = read_header(file);
  const auto reader = std::make_shared<BinReader>(std::move(file), header);
  header.spectrum.source.read = [reader](Index kernel, std::span<Bin> bins) {
    reader->read(kernel, bins);
  };
  return header.spectrum;
}

}  // namespace rldecon::spectrum_file
