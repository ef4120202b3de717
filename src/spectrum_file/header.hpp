#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "src/formats/hdf5/library.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

// Everything in a spectrum file but the bins; docs/spectrum-files.md is the specification.
// Hold an hdf5::Lock while calling these.
namespace rldecon::spectrum_file {

namespace hdf5 = io::hdf5;

inline constexpr std::int64_t kFormatVersion = 1;

struct Header {
  /// Its source has no `read`.
  StoredSpectrum spectrum;
  /// Of each kernel's bins.
  std::vector<std::uint64_t> checksums;
};

void write_header(const hdf5::File& file, const Header& header);
/// Throws InputError if the file is of another kind or version, or damaged.
Header read_header(const hdf5::File& file);

/// Differs whenever the options do.
std::string spell_out(const PsfOptions& options);

[[noreturn]] void throw_damaged(const std::string& name, const std::string& what);

}  // namespace rldecon::spectrum_file
