#pragma once

#include "src/formats/hdf5/library.hpp"
#include "src/formats/plane_reader.hpp"

// One HDF5 dataset as planes, for every format that is built on HDF5. Hold an hdf5::Lock.
namespace rldecon::io {

struct Hdf5Array {
  /// Throws Malformed unless `opened` is a dataset of real numbers.
  Hdf5Array(std::shared_ptr<const hdf5::File> its_file, hdf5::Handle opened);

  /// Throws Malformed if the array is over the limits, claims far more than the file stores for it
  /// or needs a filter that is not installed. Adds its files, and any note, to `info`.
  void check(DatasetInfo& info) const;

  std::shared_ptr<const hdf5::File> file;
  hdf5::Handle dataset;
  /// It may be reduced, to leave out padding at the far ends.
  std::vector<Index> shape;
  /// It may be made unsigned, to read the bits of signed integers so.
  SampleType type;
  /// Empty unless the dataset is chunked.
  std::vector<hsize_t> chunk;
};

/// Nothing unless `dataset` holds integers or real numbers.
std::optional<SampleType> hdf5_sample_type(const hdf5::File& file, hid_t dataset);

/// Throws Malformed as Hdf5Array::check does, but for a dataset of any type and rank.
void check_hdf5_storage(const hdf5::File& file, hid_t dataset);

/// The files that the samples of `dataset` lie in.
struct Hdf5Sources {
  /// Throws InputError if a source of a virtual dataset is there but cannot be opened.
  Hdf5Sources(const hdf5::File& file, hid_t dataset);

  /// Throws InputError if one has become shorter. HDF5 itself reads zeros past the end of a file.
  void require_whole() const;

  /// Each with the length that it must have.
  std::vector<std::pair<std::filesystem::path, std::uint64_t>> files;
};

std::unique_ptr<PlaneReader> read_hdf5_array(Hdf5Array array);

}  // namespace rldecon::io
