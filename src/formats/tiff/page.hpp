#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "src/base/arithmetic.hpp"
#include "src/formats/sample_type.hpp"
#include "src/formats/tiff/directory.hpp"

namespace rldecon::io::tiff {

/// What the pages of one stack have in common.
struct PageKind {
  Index height = 0;
  Index width = 0;
  Index samples = 1;
  SampleType type;
  /// Each sample has strips of its own.
  bool planar = false;
  bool operator==(const PageKind&) const = default;
};

/// "512 x 512 uint16".
std::string to_string(const PageKind& kind);

/// One image of a file, cut into chunks: strips or tiles.
struct Page {
  Directory directory;
  PageKind kind;
  std::uint64_t compression = 1;
  /// The chunks hold the samples' bytes as they are.
  bool raw = true;
  bool tiled = false;
  /// A strip or tile of it was never written.
  bool is_unfinished = false;
  Index chunk_height = 0;
  Index chunk_width = 0;
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> stored_bytes;
  /// The least that its chunks take up in the file.
  std::uint64_t least_bytes = 0;

  [[nodiscard]] Index chunks_across() const { return divide_rounding_up(kind.width, chunk_width); }
  [[nodiscard]] Index chunks_down() const { return divide_rounding_up(kind.height, chunk_height); }
  [[nodiscard]] Index interleaved() const { return kind.planar ? 1 : kind.samples; }
  /// Rows of packed integers are padded to whole bytes.
  [[nodiscard]] Index row_bytes() const {
    return (chunk_width * interleaved() * kind.type.bits + 7) / 8;
  }
  /// The last strip is short, but the last tile is whole.
  [[nodiscard]] Index decoded_bytes(Index chunk) const;
};

/// Reads a page's geometry, and checks that the file can hold what it claims.
Page read_page(const TiffFile& file, Directory directory);

/// Fills `rows` with the first rows of a chunk, in this machine's byte order.
using Decoder = std::function<void(Index chunk, std::span<std::byte> rows)>;
/// The file and the page must outlive the result. Throws Malformed if libtiff lacks the codec or
/// reads the page's geometry differently.
Decoder open_decoder(const TiffFile& file, const Page& page);

struct PageSummary {
  std::uint64_t directory = 0;
  /// Marked as a thumbnail or a mask. Its kind is then not looked at.
  bool auxiliary = false;
  PageKind kind;
  std::uint64_t photometric = 1;
};

/// Whether the file starts as Micro-Manager's NDTiff does, from version 2.
bool is_ndtiff(const TiffFile& file);

/// Checks every page in the file's chain. Sub-directories are not in it.
std::vector<PageSummary> list_pages(const TiffFile& file);

/// In a Zeiss file, the offset at which a two-channel page keeps the bits per sample that belong
/// within its entry.
std::optional<std::uint64_t> misplaced_bits(const TiffFile& file, const Directory& directory);

}  // namespace rldecon::io::tiff
