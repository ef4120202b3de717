// Decompresses the strips and tiles of a page with libtiff.

#include <tiffio.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <map>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/page.hpp"

namespace rldecon::io::tiff {
namespace {

/// What libtiff has complained of on this thread. Its handlers are global before version 4.5.
struct Complaints {
  std::array<char, 256> last{};
  /// The JPEG and fax codecs only warn of damaged data, and make up the rest.
  bool data_made_up = false;
};
thread_local Complaints complaints;

void keep_error(const char* /*module*/, const char* format, va_list arguments) {
  static_cast<void>(
      std::vsnprintf(complaints.last.data(), complaints.last.size(), format, arguments));
}

void keep_warning(const char* module, const char* format, va_list arguments) {
  const std::string_view source = module == nullptr ? "" : module;
  if (source != "JPEGLib" && !source.starts_with("Fax")) return;
  keep_error(module, format, arguments);
  complaints.data_made_up = true;
}

[[noreturn]] void refuse_chunk() {
  throw Malformed("the TIFF is truncated or damaged: libtiff reports {}",
                  excerpt(complaints.last.data()));
}

/// The file as libtiff sees it: with a few bytes replaced.
struct PatchedStream {
  const File* file = nullptr;
  std::uint64_t position = 0;
  std::map<std::uint64_t, unsigned char> patches;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff{nullptr, TIFFClose};

  void patch(std::uint64_t offset, std::uint64_t value, std::uint64_t bytes, std::endian order) {
    for (std::uint64_t i = 0; i < bytes; ++i) {
      patches[offset + (order == std::endian::big ? bytes - 1 - i : i)] =
          static_cast<unsigned char>(value >> (8 * i));
    }
  }

  static tmsize_t read(thandle_t handle, void* data, tmsize_t wanted) {
    auto& self = *static_cast<PatchedStream*>(handle);
    const ssize_t count =
        ::pread(self.file->descriptor(), data, wanted, static_cast<off_t>(self.position));
    if (count < 0) return count;
    for (const auto& [offset, byte] : self.patches) {
      if (offset - self.position < static_cast<std::uint64_t>(count)) {
        static_cast<unsigned char*>(data)[offset - self.position] = byte;
      }
    }
    self.position += count;
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<PatchedStream*>(handle);
    if (whence == SEEK_SET) return self.position = offset;
    return self.position = offset + (whence == SEEK_END ? self.file->size() : self.position);
  }

  TIFF* open() {
    // "m" leaves the file unmapped, and "c" keeps a long strip in one piece.
    tiff.reset(TIFFClientOpen(
        "TIFF", "rmc", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<PatchedStream*>(self)->file->size(); },
        nullptr, nullptr));
    return tiff.get();
  }
};

}  // namespace

Decoder open_decoder(const TiffFile& file, const Page& page) {
  [[maybe_unused]] static const TIFFErrorHandler errors = TIFFSetErrorHandler(keep_error);
  [[maybe_unused]] static const TIFFErrorHandler warnings = TIFFSetWarningHandler(keep_warning);
  if (page.compression > UINT16_MAX || TIFFIsCODECConfigured(page.compression) == 0) {
    throw Malformed(
        "this libtiff cannot decode TIFF compression {}; save the file uncompressed or with "
        "deflate",
        page.compression);
  }

  const auto stream = std::make_shared<PatchedStream>(PatchedStream{&file});
  // With the page shown as the file's first, libtiff need not walk the chain to it.
  stream->patch(file.dialect().word(), page.directory.offset, file.dialect().word(), file.order());
  if (misplaced_bits(file, page.directory)) {
    const std::uint64_t field = page.directory.find(Tag::bits_per_sample)->field_offset;
    for (const std::uint64_t offset : {field, field + 2})
      stream->patch(offset, page.kind.type.bits, 2, file.order());
  }
  complaints = {};
  TIFF* tiff = stream->open();
  if (tiff == nullptr) refuse_chunk();

  if (page.compression == COMPRESSION_JPEG)
    TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  const std::uint64_t chunk_bytes = page.tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
  if (chunk_bytes != static_cast<std::uint64_t>(page.decoded_bytes(0))) {
    throw Malformed("its samples are subsampled or packed in an unusual way; save it as greyscale");
  }

  return [stream, tiff, &page, stored = std::vector<std::byte>()](
             std::uint32_t chunk, std::span<std::byte> rows) mutable {
    complaints = {};
    bool decoded = false;
    if (page.compression == COMPRESSION_OJPEG) {  // This codec reads the file by itself.
      decoded = (page.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                    tiff, chunk, rows.data(), std::ssize(rows)) == std::ssize(rows);
    } else {
      stored.resize(page.stored_bytes[chunk]);
      stream->file->read(page.offsets[chunk], stored);
      decoded = TIFFReadFromUserBuffer(tiff, chunk, stored.data(), std::ssize(stored), rows.data(),
                                       std::ssize(rows)) == 1;
    }
    if (!decoded || complaints.data_made_up) refuse_chunk();
  };
}

}  // namespace rldecon::io::tiff
