#pragma once

#include <pugixml.hpp>

#include "src/formats/dataset.hpp"

// What OME-XML says of how, where and when an image was recorded.
namespace rldecon::io::tiff {

/// In micrometres. `unit` is the schema's default for this key.
std::optional<double> ome_length(const pugi::xml_node& node, const std::string& key,
                                 const char* unit = "um");

/// Sets the channels, the position and the frame interval from an Image element.
void read_ome_acquisition(const pugi::xml_node& image, DatasetInfo& info);

/// Runs of elements in ASCII, each empty if it has nothing to say. The schema fixes their places.
struct OmeAcquisition {
  /// Before the Image.
  std::string instrument;
  /// Before its Pixels.
  std::string settings;
  /// Before and after their TiffData.
  std::string channels;
  std::string planes;
};

/// There is at least one channel.
OmeAcquisition format_ome_acquisition(const std::vector<Channel>& channels,
                                      const Position& position);

}  // namespace rldecon::io::tiff
