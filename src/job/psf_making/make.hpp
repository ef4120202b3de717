#pragma once

#include <algorithm>
#include <string>

#include "src/base/monitor.hpp"
#include "src/options/option.hpp"

namespace rldecon::job {

/// Which PSF to make, and where to write it.
struct PsfRequest {
  PsfKind kind = PsfKind::widefield;
  /// The options that are set, by name, in their flags' units. One that has a value for each
  /// channel is {"channels": [...]}.
  Json values = Json::object();
  /// Inputs that are in memory, under the names that stand for them in `values`.
  Arrays arrays;
  /// If not, MadePsf has only the report. A light field's samples may take gigabytes.
  bool wants_samples = true;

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
  /// Of a light field's objective with its tube lens.
  [[nodiscard]] std::optional<double> magnification() const;
  /// In the sample.
  [[nodiscard]] io::VoxelSize voxel_size() const;
  [[nodiscard]] int threads() const { return number<int>("threads").value_or(0); }
  /// How many channels the values are listed for, or 1.
  [[nodiscard]] Index listed_channels() const;
  /// With that channel's own values. Throws InputError unless they are for `count` channels.
  [[nodiscard]] PsfRequest of_channel(Index channel, Index count) const;
};

/// Gives the request what it lacks: the voxel size of `input`, and the optics of its `channel`.
/// Returns that as flags. Throws InputError if such a value is out of range.
std::string take_metadata(PsfRequest& request, const io::DatasetInfo& input,
                          const io::Channel& channel, Monitor& monitor);

/// Throws InputError, which names every value that is missing, or those that contradict each other.
/// `flat` is whether the PSF is to be one plane, and `like` may be null.
void check_optics(const PsfRequest& request, bool flat, const io::Hyperstack* like);

struct MadePsf {
  /// The planes of one channel after another. Each channel adds up to 1.
  Stack samples;
  /// As JSON: what its file records, with its shape, its voxel size and each bead.
  std::string report;
};

/// Makes the PSF, and writes the file and the preview that the request names. Throws InputError,
/// and StorageError.
MadePsf make_psf(PsfRequest request, const Progress& progress);

}  // namespace rldecon::job
