#include <png.h>

#include <algorithm>
#include <csetjmp>

#include "src/formats/palette.hpp"
#include "src/formats/plane_reader.hpp"

namespace rldecon::io {
namespace {

struct PngHeader {
  Index height = 0;
  Index width = 0;
  Index samples = 1;
  int bits = 8;

  [[nodiscard]] SampleType type() const { return {SampleType::Kind::unsigned_integer, bits}; }
  /// Of a decoded row, in which a sample of under 8 bits has a byte to itself.
  [[nodiscard]] Index row_bytes() const {
    return width * samples * static_cast<Index>(type().bytes());
  }
  bool operator==(const PngHeader&) const = default;
};

/// One pass of libpng through a file. Throws Malformed.
class PngDecoder {
 public:
  explicit PngDecoder(const File& file) : file_(file), size_(file.size()) {
    if (libpng_.info == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(libpng_.png, this, read_bytes);
      png_set_user_limits(libpng_.png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Text, profiles and gamma are skipped undecoded. Only the mark of an animation is kept.
      png_set_keep_unknown_chunks(libpng_.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(libpng_.png, PNG_HANDLE_CHUNK_ALWAYS,
                                  reinterpret_cast<png_const_bytep>("acTL"), 1);
      // libpng takes any longer chunk for damage, even one that it skips.
      png_set_chunk_malloc_max(libpng_.png, size_);
      png_read_info(libpng_.png, libpng_.info);
    });
    png_unknown_chunkp chunks = nullptr;
    if (png_get_unknown_chunks(libpng_.png, libpng_.info, &chunks) > 0) {
      throw Malformed(
          "the PNG is an animation; save its frames as files of their own, or as a TIFF");
    }
    header_ = {png_get_image_height(libpng_.png, libpng_.info),
               png_get_image_width(libpng_.png, libpng_.info),
               png_get_channels(libpng_.png, libpng_.info),
               png_get_bit_depth(libpng_.png, libpng_.info)};
    check_plane_size(header_.height, header_.width);
    if (header_.height * png_get_rowbytes(libpng_.png, libpng_.info) / kMaxDeflateRatio > size_) {
      throw Malformed("the header claims {} x {} pixels, more than the file holds", header_.height,
                      header_.width);
    }
  }

  [[nodiscard]] const PngHeader& header() const { return header_; }

  /// Empty unless the pixels are indices.
  [[nodiscard]] std::span<const png_color> palette() const {
    png_colorp colours = nullptr;
    int count = 0;
    if (png_get_color_type(libpng_.png, libpng_.info) == PNG_COLOR_TYPE_PALETTE) {
      png_get_PLTE(libpng_.png, libpng_.info, &colours, &count);
    }
    return {colours, static_cast<std::size_t>(count)};
  }

  /// Decodes every row, or if `pixels` is null only checks them.
  void decode(std::byte* pixels) {
    guarded([&] {
      // Otherwise libpng forgives pixels that fail their checksum, or exceed the header's size.
      png_set_benign_errors(libpng_.png, 0);
      png_set_packing(libpng_.png);
      for (int passes = png_set_interlace_handling(libpng_.png); passes > 0; --passes) {
        for (Index y = 0; y < header_.height; ++y) {
          std::byte* row = pixels == nullptr ? nullptr : pixels + y * header_.row_bytes();
          png_read_row(libpng_.png, reinterpret_cast<png_bytep>(row), nullptr);
        }
      }
      png_read_end(libpng_.png, nullptr);
    });
  }

 private:
  struct Handles {
    png_structp png = nullptr;
    png_infop info = png_create_info_struct(png);
    ~Handles() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  /// libpng leaves `calls` by a long jump, so they may hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(libpng_.png)) != 0) throw Malformed(problem_);
    calls();
  }

  static void fail(png_structp png, const char* cause) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    self.problem_ = std::string("the PNG is truncated or damaged: ") + cause;
    png_longjmp(png, 1);
  }

  static void read_bytes(png_structp png, png_bytep bytes, std::size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    try {
      self.file_.read(self.offset_, std::as_writable_bytes(std::span(bytes, count)));
      self.offset_ += count;
      return;
    } catch (const InputError&) {
      // An exception must not pass through libpng, nor a long jump leave a handler.
    }
    png_error(png, self.offset_ + count > self.size_ ? "it ends too soon" : "a read failed");
  }

  const File& file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::string problem_;
  Handles libpng_{png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                         [](png_structp /*png*/, const char* /*warning*/) {})};
  PngHeader header_;
};

bool is_grey_palette(std::span<const png_color> palette) {
  return !palette.empty() && std::ranges::all_of(palette, [](png_color colour) {
    return colour.red == colour.green && colour.red == colour.blue;
  });
}

class PngReader final : public PlaneReader {
 public:
  PngReader(File file, PngHeader header) : file_(std::move(file)), header_(header) {}

  void read(Index plane, Window window, const Samples& samples) override {
    if (!pixels_) load();
    const RawRows rows{0, header_.width, header_.type(), std::endian::big, header_.samples, plane};
    read_raw_window(pixels_.get(), rows, window, samples);
  }

 private:
  void load() {
    PngDecoder decoder(file_);
    if (decoder.header() != header_) throw Malformed("the file changed while it was being read");
    const std::size_t bytes = header_.height * header_.row_bytes();
    HostMemory<std::byte> pixels = allocate_zeroed<std::byte>(bytes);
    decoder.decode(pixels.get());
    // Programs that shrink a grey PNG number its levels in any order, and anew in each file.
    if (const auto palette = decoder.palette(); is_grey_palette(palette)) {
      for (std::byte& pixel : std::span(pixels.get(), bytes)) {
        const auto index = std::to_integer<std::size_t>(pixel);
        if (index >= palette.size())
          throw Malformed("the PNG is damaged: a pixel is not in its palette");
        pixel = std::byte{palette[index].red};
      }
    }
    pixels_ = std::move(pixels);
  }

  File file_;
  PngHeader header_;
  HostMemory<std::byte> pixels_;
};

std::optional<std::string> png_palette_note(std::span<const png_color> palette) {
  std::vector<std::uint64_t> levels;
  for (const auto part : {&png_color::red, &png_color::green, &png_color::blue}) {
    for (const png_color& colour : palette) levels.push_back(colour.*part);
  }
  const std::optional<std::string> note = palette_note(levels);
  return note && is_grey_palette(palette)
             ? "reading the grey levels of its palette, not the indices"
             : note;
}

/// Decoding is slow, so opening does it only where the file may be cut short, or where a header
/// that lies would make a caller allocate much.
bool is_worth_checking(const File& file, const PngHeader& header) {
  constexpr Index kLargePixels = 8 << 20;
  constexpr std::uint64_t kEndChunkBytes = 8;
  return header.height * header.width > kLargePixels ||
         !file.read_text(file.size() - kEndChunkBytes, kEndChunkBytes).starts_with("IEND");
}

}  // namespace

OpenedInput open_png(const InputPath& input) {
  if (!input.member.empty()) throw Malformed("a PNG holds one image, so it takes no colon");
  File file = File::open(input.file);
  PngDecoder decoder(file);
  const PngHeader header = decoder.header();
  if (is_worth_checking(file, header)) decoder.decode(nullptr);
  DatasetInfo info{.format = "png",
                   .axes = {{'Y', header.height}, {'X', header.width}, {'S', header.samples}},
                   .type = header.type()};
  if (is_grey_palette(decoder.palette())) info.type.bits = 8;
  if (const auto note = png_palette_note(decoder.palette())) info.notes.push_back(*note);
  return {std::move(info), std::make_unique<PngReader>(std::move(file), header)};
}

}  // namespace rldecon::io
