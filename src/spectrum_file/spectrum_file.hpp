#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "rldecon/spectrum.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/hash.hpp"
#include "src/formats/metadata.hpp"

namespace rldecon::spectrum_file {

/// A spectrum, and what a file keeps of the PSF behind it.
struct StoredSpectrum {
  SpectrumSource source;
  /// As hash_stack gives it.
  std::string psf_hash;
  io::VoxelSize voxel_size;
  /// What preparing the PSF warned of, which holds for every later use too.
  std::vector<std::string> warnings;
};

/// transform_psf, keeping its warnings as well as passing them on.
StoredSpectrum prepare_spectrum(const io::HashedStack& psf, const Options& options,
                                std::optional<Shape> frame = std::nullopt);

/// Fills `target` a kernel at a time, and leaves committing it to the caller.
/// Throws StorageError, and what reading `spectrum` throws.
void write_spectrum(const io::AtomicFile& target, const std::filesystem::path& name,
                    const StoredSpectrum& spectrum);

/// Whether `input` is an HDF5 file that says it holds a spectrum, of any version.
bool is_spectrum_file(const std::string& input);

/// Checks the header now, and each kernel as it is read. Both throw InputError. The file stays open
/// while the result's source lives. Passing on the warnings is left to the caller.
StoredSpectrum open_spectrum(const std::filesystem::path& path);

/// The spectrum that a plan for `frame` and `options` needs: from `folder` if it is there and
/// whole, else transformed and stored. Processes may share the folder.
///
/// Trouble with the folder or an entry only reaches `options.warn`, as do the PSF's own warnings
/// whichever way it came. Throws what transform_psf does.
StoredSpectrum cached_spectrum(const std::filesystem::path& folder, const PlaneSource& psf,
                               Shape frame, const Options& options);

}  // namespace rldecon::spectrum_file
