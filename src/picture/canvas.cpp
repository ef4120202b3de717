#include "src/picture/canvas.hpp"

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "rldecon/error.hpp"

namespace rldecon::picture {

Canvas::Canvas(Index width, Index height, Colour colour)
    : width_(width), height_(height), pixels_(static_cast<std::size_t>(width * height), colour) {}

void Canvas::set(Pixel pixel, Colour colour) {
  if (pixel.x < 0 || pixel.x >= width_ || pixel.y < 0 || pixel.y >= height_) return;
  pixels_[offset(pixel)] = colour;
}

void Canvas::line(Pixel from, Pixel to, Colour colour) {
  const Index steps = std::max({std::abs(to.x - from.x), std::abs(to.y - from.y), Index{1}});
  for (Index step = 0; step <= steps; ++step) {
    const auto along = [&](Index start, Index end) {
      return start +
             std::lround(static_cast<double>((end - start) * step) / static_cast<double>(steps));
    };
    set({along(from.x, to.x), along(from.y, to.y)}, colour);
  }
}

void Canvas::paste(Pixel corner, const Canvas& picture) {
  for (Index y = 0; y < picture.height(); ++y) {
    for (Index x = 0; x < picture.width(); ++x) {
      set({corner.x + x, corner.y + y}, picture.at({x, y}));
    }
  }
}

Canvas Canvas::resized(Index width, Index height) const {
  Canvas result(width, height);
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      result.set({x, y}, at({x * width_ / width, y * height_ / height}));
    }
  }
  return result;
}

constexpr std::size_t kHeaderBytes = 33;
constexpr std::string_view kNoteStart("tEXtSoftware\0rldecon ", 21);

std::string Canvas::png(const std::string& note) const {
  static_assert(sizeof(Colour) == 3, "libpng reads the pixels as packed RGB");
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(width_);
  image.height = static_cast<png_uint_32>(height_);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    throw Error("cannot encode a PNG: " + std::string(image.message));
  }
  bytes.resize(size);
  const auto big_endian = [](std::uint64_t number) {
    return std::string{static_cast<char>(number >> 24), static_cast<char>(number >> 16),
                       static_cast<char>(number >> 8), static_cast<char>(number)};
  };
  // libpng's simple interface writes no text, so the chunk is put in after the header.
  const std::string chunk = std::string(kNoteStart) + note + '.';
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  return bytes.insert(kHeaderBytes, big_endian(chunk.size() - 4) + chunk + big_endian(checksum));
}

std::optional<std::string> note_in_png(std::string_view start) {
  start.remove_prefix(std::min(kHeaderBytes + 4, start.size()));
  if (!start.starts_with(kNoteStart)) return std::nullopt;
  return std::string(start.substr(kNoteStart.size(), start.find('.') - kNoteStart.size()));
}

}  // namespace rldecon::picture
