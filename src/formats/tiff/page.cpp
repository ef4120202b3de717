#include "src/formats/tiff/page.hpp"

#include <tiffio.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "src/formats/limits.hpp"

namespace rldecon::io::tiff {
namespace {

/// No size may exceed the limits, and this keeps a larger one from wrapping before it is checked.
Index size_tag(const TiffFile& file, const Directory& directory, Tag tag, std::uint64_t fallback) {
  return static_cast<Index>(
      std::min(file.integer(directory, tag, fallback), std::uint64_t{1} << 62U));
}

bool is_lsm(const TiffFile& file) {
  return file.directory(file.first_directory()).find(Tag::lsm_info) != nullptr;
}

SampleType page_sample_type(const TiffFile& file, const Directory& directory, Index samples) {
  std::vector<std::uint64_t> all_bits{1};
  if (const auto offset = misplaced_bits(file, directory)) {
    all_bits = file.integers_at(*offset, 2, 2);
  } else if (const Entry* entry = directory.find(Tag::bits_per_sample);
             entry != nullptr && entry->count > 0) {
    all_bits = file.integers(*entry, samples);
  }
  const std::uint64_t bits = all_bits.front();
  if (std::ranges::count(all_bits, bits) != std::ssize(all_bits)) {
    throw Malformed("its channels differ in bit depth; save them with one");
  }
  const std::uint64_t format = file.integer(directory, Tag::sample_format, SAMPLEFORMAT_UINT);
  const bool whole_bytes = bits == 8 || bits == 16 || bits == 32 || bits == 64;
  // Programs disagree on the byte order of 24 bits.
  const bool packed = bits >= 1 && bits < 32 && bits != 24;
  const bool is_signed = format == SAMPLEFORMAT_INT;
  if (format == SAMPLEFORMAT_IEEEFP && whole_bytes && bits > 8)
    return SampleType::real(static_cast<int>(bits));
  if ((is_signed || format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) &&
      (whole_bytes || packed)) {
    return SampleType::integer(is_signed, static_cast<int>(bits));
  }
  throw Malformed(
      "samples of {} bits in TIFF format {} are not supported; save them as 16-bit integers or "
      "32-bit floats",
      bits, format);
}

PageKind page_kind(const TiffFile& file, const Directory& directory) {
  PageKind kind{.height = size_tag(file, directory, Tag::height, 0),
                .width = size_tag(file, directory, Tag::width, 0),
                .samples = size_tag(file, directory, Tag::samples_per_pixel, 1)};
  check_plane_size(kind.height, kind.width);
  if (kind.samples < 1 || kind.samples > UINT16_MAX) {
    throw Malformed("the header claims {} samples a pixel", kind.samples);
  }
  if (file.integer(directory, Tag::image_depth, 1) != 1) {
    throw Malformed("pages that hold a volume each are not supported; save a page for each plane");
  }
  kind.type = page_sample_type(file, directory, kind.samples);
  kind.planar = kind.samples > 1 &&
                file.integer(directory, Tag::planar_configuration, 1) == PLANARCONFIG_SEPARATE;
  return kind;
}

/// The most that a stored byte can decode to, or 0 if the codec has no such bound.
std::uint64_t best_ratio(std::uint64_t compression) {
  static const std::map<std::uint64_t, std::uint64_t> kRatios{
      {COMPRESSION_NONE, 1},
      {COMPRESSION_PACKBITS, 64},
      {COMPRESSION_ADOBE_DEFLATE, kMaxDeflateRatio},
      {COMPRESSION_DEFLATE, kMaxDeflateRatio},
      {COMPRESSION_LZW, 4096},  // The longest string of its table
      {COMPRESSION_LZMA, kMaxCodecRatio},
      {COMPRESSION_ZSTD, kMaxCodecRatio}};
  return kRatios.contains(compression) ? kRatios.at(compression) : 0;
}

void read_chunk_table(const TiffFile& file, Page& page) {
  const Index count =
      page.chunks_across() * page.chunks_down() * (page.kind.planar ? page.kind.samples : 1);
  const auto table = [&](Tag for_tiles, Tag for_strips) {
    const Entry* entry = page.directory.find(for_tiles);
    if (entry == nullptr) entry = page.directory.find(for_strips);
    return entry == nullptr ? std::vector<std::uint64_t>() : file.integers(*entry, count);
  };
  page.offsets = table(Tag::tile_offsets, Tag::strip_offsets);
  if (std::ssize(page.offsets) != count) {
    throw Malformed("the header claims {} in {} strips or tiles, but the file holds {}",
                    to_string(page.kind), count, page.offsets.size());
  }
  page.stored_bytes = table(Tag::tile_bytes, Tag::strip_bytes);
  page.stored_bytes.resize(count);
}

void check_chunks(const TiffFile& file, Page& page) {
  const std::uint64_t file_bytes = file.size();
  const std::uint64_t ratio = best_ratio(page.compression);
  // Zeiss gives the size of a compressed strip before compression.
  const bool overstated = page.compression == COMPRESSION_LZW &&
                          static_cast<Index>(page.stored_bytes.front()) == page.decoded_bytes(0) &&
                          is_lsm(file);
  const bool is_uncounted =
      std::ranges::max(page.stored_bytes) == 0 && page.directory.find(Tag::tile_bytes) == nullptr;
  for (Index chunk = 0; chunk < std::ssize(page.offsets); ++chunk) {
    const std::uint64_t offset = page.offsets[chunk];
    const std::uint64_t decoded = page.decoded_bytes(chunk);
    std::uint64_t& stored = page.stored_bytes[chunk];
    // Some writers leave out the byte counts of uncompressed strips, or round them up.
    if (page.compression == COMPRESSION_NONE && (is_uncounted || stored > decoded))
      stored = decoded;
    // LZW can grow its input by half. The decoder stops when the strip is full.
    if (overstated && offset < file_bytes) stored = std::min(2 * decoded + 16, file_bytes - offset);
    page.is_unfinished = offset == 0 || stored == 0;
    if (page.is_unfinished) return;
    if (offset > file_bytes || stored > file_bytes - offset) file.require(offset, stored);
    const std::uint64_t least = ratio == 0 ? 1 : (decoded + ratio - 1) / ratio;
    if (least > stored) {
      throw Malformed(
          "the header claims {}, more than the file holds: a strip or tile of {} bytes cannot give "
          "{}",
          to_string(page.kind), stored, decoded);
    }
    page.least_bytes += least;
  }
}

bool is_auxiliary(const TiffFile& file, const Directory& directory) {
  return (file.integer(directory, Tag::new_subfile_type, 0) &
          (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0 ||
         file.integer(directory, Tag::subfile_type, 0) == OFILETYPE_REDUCEDIMAGE;
}

}  // namespace

std::string to_string(const PageKind& kind) {
  const std::string samples = kind.samples > 1 ? fmt::format(" x {}", kind.samples) : "";
  return fmt::format("{} x {}{} {}", kind.height, kind.width, samples, to_string(kind.type));
}

Index Page::decoded_bytes(Index chunk) const {
  const Index top = chunk % chunks_down() * chunk_height;
  return row_bytes() * (tiled ? chunk_height : std::min(chunk_height, kind.height - top));
}

std::optional<std::uint64_t> misplaced_bits(const TiffFile& file, const Directory& directory) {
  const Entry* entry = directory.find(Tag::bits_per_sample);
  if (entry == nullptr || entry->count != 2 || entry->type != FieldType::uint16)
    return std::nullopt;
  const std::vector<std::uint64_t> bits = file.integers(*entry, 2);
  if (bits[0] == bits[1] || !is_lsm(file)) return std::nullopt;
  return file.offset_in(*entry);
}

Page read_page(const TiffFile& file, Directory directory) {
  Page page{.kind = page_kind(file, directory),
            .compression = file.integer(directory, Tag::compression, COMPRESSION_NONE),
            .tiled = directory.find(Tag::tile_width) != nullptr};
  page.raw = page.compression == COMPRESSION_NONE &&
             file.integer(directory, Tag::fill_order, 1) != FILLORDER_LSB2MSB;
  if (page.tiled) {
    page.chunk_height = size_tag(file, directory, Tag::tile_height, 0);
    page.chunk_width = size_tag(file, directory, Tag::tile_width, 0);
    check_plane_size(page.chunk_height, page.chunk_width);
  } else {
    const Index rows = size_tag(file, directory, Tag::rows_per_strip, 0);
    page.chunk_height = rows == 0 ? page.kind.height : std::min(rows, page.kind.height);
    page.chunk_width = page.kind.width;
  }
  if (page.chunk_height * page.chunk_width * page.interleaved() > 4 * kMaxPlaneSize) {
    throw Malformed("the header claims {}, over the limit for one strip or tile",
                    to_string(page.kind));
  }
  page.directory = std::move(directory);
  read_chunk_table(file, page);
  // Python's ndstorage claims 16 bits for every image.
  if (page.raw && page.kind.type.bits == 16 && page.offsets.size() == 1 &&
      static_cast<Index>(page.stored_bytes.front()) == page.decoded_bytes(0) / 2 && is_ndtiff(file))
    page.kind.type.bits = 8;
  check_chunks(file, page);
  return page;
}

bool is_ndtiff(const TiffFile& file) {
  constexpr std::uint64_t kNdtiffMagic = 483729;
  return file.size() >= 28 && file.integers_at(8, 1).front() == kNdtiffMagic;
}

std::vector<PageSummary> list_pages(const TiffFile& file) {
  std::vector<PageSummary> pages;
  std::unordered_set<std::uint64_t> seen;
  const std::uint64_t file_bytes = file.size();
  // Pages that all point at the same bytes would let a small file claim any amount.
  std::uint64_t claimed = 0;
  std::uint64_t offset = file.first_directory();
  // An NDTiff starts as 4 GB of zeros, and its last page points into them until it is closed.
  const bool may_be_open = is_ndtiff(file);
  do {
    if (!seen.insert(offset).second) throw Malformed("the TIFF is damaged: its pages form a loop");
    Directory directory = file.directory(offset);
    PageSummary summary{.directory = offset, .auxiliary = is_auxiliary(file, directory)};
    offset = directory.next;
    claimed += directory.entries.size() * file.dialect().entry();
    // A level of a pyramid that was saved by itself keeps its mark.
    if (pages.empty() && offset == 0) summary.auxiliary = false;
    if (!summary.auxiliary) {
      const Page page = read_page(file, std::move(directory));
      summary.kind = page.kind;
      summary.photometric = file.integer(page.directory, Tag::photometric, PHOTOMETRIC_MINISBLACK);
      claimed += page.least_bytes;
    }
    if (claimed > file_bytes)
      throw Malformed("the TIFF is damaged: its pages claim more than the file holds");
    pages.push_back(summary);
  } while (offset != 0 && !(may_be_open && file.integers_at(offset, 1, 2).front() == 0));
  return pages;
}

}  // namespace rldecon::io::tiff
