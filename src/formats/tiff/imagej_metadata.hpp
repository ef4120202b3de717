#pragma once

#include "src/formats/tiff/series.hpp"

// ImageJ's own pair of tags. One holds a header and then blocks, and the other their sizes. The
// header lists each kind of block with its count.
namespace rldecon::io::tiff {

/// From the slice labels and the lookup tables of a series whose axes are known.
std::vector<Channel> imagej_channels(const Source& source, const DatasetInfo& info);

/// The header and the blocks, little-endian: the record for "Show Info", the channels' names as
/// slice labels, and their colours.
std::vector<std::string> format_imagej_blocks(const Dimensions& dimensions,
                                              const Provenance& provenance);

/// From black to `colour` in 256 steps: every red, then every green, then every blue.
std::string imagej_ramp(std::uint32_t colour);

}  // namespace rldecon::io::tiff
