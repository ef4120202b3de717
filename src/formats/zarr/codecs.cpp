#include <blosc.h>
#include <isa-l/crc.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>

#include "src/formats/text.hpp"
#include "src/formats/zarr/array.hpp"

namespace rldecon::io::zarr {
namespace {

/// In the order of Codec.
constexpr std::array<std::string_view, 5> kCodecNames{"blosc", "zstd", "gzip", "zlib", "crc32c"};

std::array<std::byte, kChecksumBytes> checksum_of(std::span<std::byte> bytes) {
  const std::uint32_t sum = ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()),
                                         static_cast<int>(bytes.size()), ~0U);
  return std::bit_cast<std::array<std::byte, kChecksumBytes>>(sum);
}

std::optional<std::size_t> decompress(Codec codec, std::span<const std::byte> encoded,
                                      std::span<std::byte> room) {
  std::size_t size = 0;
  if (codec == Codec::zstd) {
    size = ZSTD_decompress(room.data(), room.size(), encoded.data(), encoded.size());
    return ZSTD_isError(size) != 0 ? std::nullopt : std::optional(size);
  }
  if (codec == Codec::blosc) {
    // Blosc takes the length from its header, so that is checked first.
    const bool whole = blosc_cbuffer_validate(encoded.data(), encoded.size(), &size) == 0 &&
                       blosc_decompress_ctx(encoded.data(), room.data(), room.size(), 1) > 0;
    return whole ? std::optional(size) : std::nullopt;
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  const auto inflate =
      codec == Codec::gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
  const libdeflate_result result =
      inflate(inflater.get(), encoded.data(), encoded.size(), room.data(), room.size(), &size);
  return result == LIBDEFLATE_SUCCESS ? std::optional(size) : std::nullopt;
}

}  // namespace

Codec codec_named(const std::string& name) {
  // Zarr v3 has no zlib of its own, and zarr-python borrows v2's codecs under this prefix.
  constexpr std::string_view kBorrowed = "numcodecs.";
  const auto* known = std::ranges::find(
      kCodecNames, name.substr(name.starts_with(kBorrowed) ? kBorrowed.size() : 0));
  if (known != kCodecNames.end()) return static_cast<Codec>(known - kCodecNames.begin());
  throw Malformed("the codec " + excerpt(name) +
                  " is not supported; save the array with blosc, zstd, gzip or zlib alone");
}

std::span<std::byte> decode(Codec codec, std::span<std::byte> encoded, std::span<std::byte> room) {
  if (codec == Codec::crc32c) {
    const auto content = encoded.first(std::max(encoded.size(), kChecksumBytes) - kChecksumBytes);
    if (std::ranges::equal(checksum_of(content), encoded.subspan(content.size()))) return content;
    throw Malformed("its checksum is wrong");
  }
  if (const auto size = decompress(codec, encoded, room)) return room.first(*size);
  throw Malformed("{} cannot decode it", kCodecNames[static_cast<std::size_t>(codec)]);
}

std::size_t compress(std::span<const std::byte> samples, std::size_t sample_bytes,
                     std::span<std::byte> room) {
  const int size = blosc_compress_ctx(1, BLOSC_SHUFFLE, sample_bytes, samples.size(),
                                      samples.data(), room.data(), room.size(), "zstd", 0, 1);
  if (size <= 0) throw StorageError("Blosc cannot compress with Zstandard on this system");
  return size;
}

void set_checksum(std::span<std::byte> bytes) {
  std::ranges::copy(checksum_of(bytes.first(bytes.size() - kChecksumBytes)),
                    bytes.last(kChecksumBytes).begin());
}

}  // namespace rldecon::io::zarr
