#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::io {

/// In micrometres.
struct VoxelSize {
  std::optional<double> z;
  std::optional<double> y;
  std::optional<double> x;
};

/// The size of a T, C, Z, Y, X array.
struct Extent {
  Index frames = 1;
  Index channels = 1;
  Shape volume;
  bool operator==(const Extent&) const = default;
};

/// One volume of such an array.
struct Slot {
  Index frame = 0;
  Index channel = 0;
  bool operator==(const Slot&) const = default;
};

/// What every output records of how it was made.
struct Provenance {
  std::string version;
  /// The text of a JSON object.
  std::string parameters;
  std::string fingerprint;
  /// A stored number is the computed one times this.
  double scale = 1;
  /// Volumes that were never written and hold zeros.
  std::vector<Slot> missing;
};

}  // namespace rldecon::io
