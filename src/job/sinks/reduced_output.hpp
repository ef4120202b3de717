#pragma once

#include <cmath>
#include <filesystem>

#include "src/formats/folder.hpp"
#include "src/formats/volume_writer.hpp"

// What the outputs that are not volumes have in common.
namespace rldecon::job {

/// The "output" in their records.
inline constexpr const char* kProjections = "projections";
inline constexpr const char* kSummary = "summary";
inline constexpr const char* kTraces = "traces";

inline bool is_csv(const std::filesystem::path& file) {
  return io::lower_case_extension(file) == ".csv";
}

/// One --compression serves all outputs, so it passes over a format that has none.
inline io::WriteOptions fitted_to(const std::filesystem::path& file, io::WriteOptions options) {
  if (io::lower_case_extension(file) == ".npy") options.compression = io::Compression::none;
  return options;
}

inline io::WriteOptions as_projections(io::WriteOptions options) {
  options.flat = true;
  options.missing_value = NAN;
  options.voxel_size.z.reset();
  return options;
}

}  // namespace rldecon::job
