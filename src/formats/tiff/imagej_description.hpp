#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/formats/dataset.hpp"

namespace rldecon::io::tiff {

/// The "key=value" lines that ImageJ puts in a TIFF's first description.
struct ImagejDescription {
  /// The number of planes, which some writers leave out.
  std::optional<Index> images;
  /// T, Z and C, slowest first.
  std::vector<Axis> axes;
  /// The units of the two resolution tags.
  std::string x_unit;
  std::string y_unit;
  /// In micrometres.
  std::optional<double> spacing;
  /// What ImageJ shows for a stack that has no spacing: 1 in its unit.
  std::optional<double> implied_spacing;
  /// In seconds.
  std::optional<double> frame_interval;
  /// Where the stage's zero lies, in voxels from the first.
  Position origin;
  std::optional<Provenance> provenance;
};

/// Nothing if ImageJ would not take `text` for its own. Throws Malformed.
std::optional<ImagejDescription> parse_imagej_description(std::string_view text);

std::string format_imagej_description(const Dimensions& dimensions, const Provenance& provenance);

}  // namespace rldecon::io::tiff
