// Deconvolution takes every number for an amount of light, which in a TIFF it need not be.

#include <tiffio.h>

#include <set>

#include "src/formats/palette.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io::tiff {
namespace {

std::optional<std::string> photometric_note(const TiffFile& file, const PageSummary& page) {
  const auto not_light = [](const std::string& what) {
    return "its numbers are " + what +
           ", not amounts of light, and are read as stored; convert it to greyscale or RGB";
  };
  const Directory directory = file.directory(page.directory);
  switch (page.photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_MASK:
    case 34892:  // DNG's linear raw data
      return std::nullopt;
    case PHOTOMETRIC_MINISWHITE:
      // One bit a pixel is a mask, and tifffile marks every array of booleans this way.
      if (page.kind.type.bits == 1) return std::nullopt;
      return "it is marked as inverted (min-is-white), but is read as stored, with the largest "
             "number as the brightest; if 0 stands for the most light, invert it first";
    case PHOTOMETRIC_PALETTE: {
      const Entry* map = directory.find(Tag::colour_map);
      if (map == nullptr || map->type != FieldType::uint16) return std::nullopt;
      return palette_note(file.integers(*map, 3 << 16));
    }
    case PHOTOMETRIC_SEPARATED:
      return not_light("inks (CMYK)");
    case PHOTOMETRIC_YCBCR:
      // The JPEG codec turns them back into RGB.
      if (file.integer(directory, Tag::compression, 0) == COMPRESSION_JPEG) return std::nullopt;
      return not_light("luma and chroma (YCbCr)");
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
      return not_light("L*a*b* colours");
    case PHOTOMETRIC_CFA:
      return "its pixels are a mosaic of colours (CFA), and are read as one image; demosaic it "
             "first";
    default:
      return not_light("of photometric kind " + std::to_string(page.photometric));
  }
}

}  // namespace

void add_photometric_notes(const Source& source, Series& series) {
  std::set<std::uint64_t> seen;
  for (const PageSummary& page : source.pages) {
    if (page.auxiliary || page.kind != series.kind || !seen.insert(page.photometric).second)
      continue;
    if (const auto note = photometric_note(source.file, page)) series.info.notes.push_back(*note);
    // Every real kind would fit, and a damaged file could have one for each page.
    if (seen.size() == 16) return;
  }
}

}  // namespace rldecon::io::tiff
