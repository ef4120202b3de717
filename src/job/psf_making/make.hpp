#pragma once

#include <algorithm>
#include <string>

#include "src/base/monitor.hpp"
#include "src/options/option.hpp"

namespace rldecon::job {

/// Which PSF to make, and where to write it.
struct PsfRequest {
  PsfKind kind = PsfKind::widefield;
  /// The options that are set, by name, in their flags' units.
  Json values = Json::object();
  /// Inputs that are in memory, under the names that stand for them in `values`.
  Arrays arrays;

  [[nodiscard]] bool takes(const std::string& name) const {
    return std::ranges::count(option_named(name, psf_option_table()).kinds, kind) > 0;
  }
  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  /// Empty if it is not set.
  [[nodiscard]] std::string text(const char* name) const { return values.value(name, ""); }
  template <class Number = double>
  [[nodiscard]] std::optional<Number> number(const char* name) const {
    return has(name) ? std::optional(values.at(name).get<Number>()) : std::nullopt;
  }
  [[nodiscard]] std::optional<Shape> shape() const;
  [[nodiscard]] io::VoxelSize voxel_size() const;
};

/// Gives the request what it lacks and `input` holds: the voxel size and the optics. Returns that
/// as flags. Throws InputError if such a value is out of range.
std::string take_metadata(PsfRequest& request, const io::DatasetInfo& input, Monitor& monitor);

/// Throws InputError, which names every value that is missing, or those that contradict each other.
/// `flat` is whether the PSF is to be one plane, and `like` may be null.
void check_optics(const PsfRequest& request, bool flat, const io::DatasetInfo* like);

struct MadePsf {
  /// It adds up to 1.
  Stack samples;
  /// As JSON: what its file records, with its shape, its voxel size and each bead.
  std::string report;
};

/// Makes the PSF, and writes the file and the preview that the request names. Throws InputError,
/// and StorageError.
MadePsf make_psf(PsfRequest request, const Progress& progress);

}  // namespace rldecon::job
