#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/formats/dataset.hpp"

namespace rldecon::io::tiff {

/// A TiffData element: consecutive planes of an image in consecutive pages of a file.
struct OmeRun {
  Index first_plane = 0;
  Index first_page = 0;
  /// Without one, the run goes on as far as the file and the image do.
  std::optional<Index> count;
  /// Both are empty for the file that holds the XML.
  std::string file_name;
  std::string uuid;
};

struct OmeImage {
  /// Its axes are T, C and Z, slowest first. They count pages, so C leaves out a pixel's samples.
  DatasetInfo info;
  Index height = 0;
  Index width = 0;
  std::vector<OmeRun> runs;
};

struct OmeDocument {
  std::string uuid;
  /// If not empty, the images are described in this other file.
  std::string metadata_file;
  std::vector<OmeImage> images;
};

/// Nothing if `text` is not meant as OME-XML. Throws Malformed.
std::optional<OmeDocument> parse_ome_xml(std::string_view text);

/// Describes one image whose pages are in T, C, Z order. The text is ASCII.
std::string format_ome_xml(const Dimensions& dimensions, SampleType type,
                           const Provenance& provenance);

}  // namespace rldecon::io::tiff
