#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rldecon/names.hpp"
#include "rldecon/stack.hpp"

namespace rldecon::io {

/// In micrometres.
struct VoxelSize {
  std::optional<double> z;
  std::optional<double> y;
  std::optional<double> x;
};

/// Where the centre of the first voxel lies on the stage, in micrometres.
struct Position {
  std::optional<double> z;
  std::optional<double> y;
  std::optional<double> x;
  /// The scale and translation of an OME-Zarr input's Z, Y and X where they have no unit. They are
  /// no lengths, and serve only to lay an OME-Zarr output over it.
  std::array<double, 3> unitless_scale{1, 1, 1};
  std::array<double, 3> unitless_shift{};
  bool operator==(const Position&) const = default;
};

/// How a channel was imaged. `other` is a method that has no PSF model here.
enum class Modality { unknown, widefield, confocal, lightsheet, transmitted, other };

constexpr ChoiceNames<Modality, 6> names_of(Modality /*tag*/) {
  return {{{"unknown", Modality::unknown},
           {"widefield", Modality::widefield},
           {"confocal", Modality::confocal},
           {"lightsheet", Modality::lightsheet},
           {"transmitted", Modality::transmitted},
           {"other", Modality::other}}};
}

/// What a file says of one channel, and of how it was recorded.
struct Channel {
  std::string name;
  /// 0xRRGGBB.
  std::optional<std::uint32_t> colour;
  Modality modality = Modality::unknown;
  /// The file's own words for that, such as "STED" or "SpinningDiskConfocal".
  std::string method;
  /// The objective's name.
  std::string objective;
  std::optional<double> na;
  /// The immersion's refractive index.
  std::optional<double> index;
  std::optional<double> magnification;
  /// In nanometres.
  std::optional<double> emission;
  std::optional<double> excitation;
  /// Its diameter where it stands, in micrometres.
  std::optional<double> pinhole;
  /// The same in Airy units, which takes the scan head's magnification into account.
  std::optional<double> pinhole_airy;

  bool operator==(const Channel&) const = default;
};

/// The size of a T, C, Z, Y, X array.
struct Dimensions {
  Index frames = 1;
  Index channels = 1;
  Shape volume;

  [[nodiscard]] Index volume_count() const { return frames * channels; }
  bool operator==(const Dimensions&) const = default;
};

/// One volume of such an array.
struct Slot {
  Index frame = 0;
  Index channel = 0;
  bool operator==(const Slot&) const = default;
};

/// Of a frame's samples in all its channels, or 0 if that is not known.
using FrameHash = std::uint64_t;

/// What every output records of how it was made.
struct Provenance {
  std::string version;
  /// The text of a JSON object.
  std::string parameters;
  std::string fingerprint;
  /// "TZYX". This and the next two are here too, for formats that have no place for them.
  std::string axes;
  VoxelSize voxel_size;
  /// In seconds.
  std::optional<double> frame_interval;
  /// A stored number is the computed one times this.
  double scale = 1;
  /// Volumes that were never written.
  std::vector<Slot> missing;
  /// For each frame of a run's output, the one that it was made from.
  std::vector<FrameHash> frame_hashes;
  /// As in WriteOptions. No resumed run or merge compares them.
  std::vector<Channel> channels;
  Position position;
  Point corner;
};

/// 16 digits for each, so that a text which holds them can be brought up to date in place.
std::string to_hex(std::span<const FrameHash> hashes);
std::vector<FrameHash> parse_hashes(std::string_view digits);
/// Where the digits begin in the text of a JSON object with "frame_hashes".
std::size_t find_frame_hashes(std::string_view json);

/// One line of ASCII JSON without '=', '<', '>' or '&', so that it fits any format's description.
std::string to_json(const Provenance& provenance);
/// Nothing if `text` is anything but what to_json writes.
std::optional<Provenance> parse_provenance(std::string_view text);

}  // namespace rldecon::io
