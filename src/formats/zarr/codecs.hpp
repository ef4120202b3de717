#pragma once

#include <cstddef>
#include <span>
#include <string>

// Zarr's codecs from bytes to bytes.
namespace rldecon::io::zarr {

enum class Codec { blosc, zstd, gzip, zlib, crc32c };

inline constexpr std::size_t kChecksumBytes = 4;

/// Throws Malformed, naming it, if it is none of the above.
Codec codec_named(const std::string& name);

/// Undoes a codec, and returns the part of `encoded` or of `room` that holds the result. Throws
/// Malformed if it is damaged or does not fit.
std::span<std::byte> decode(Codec codec, std::span<std::byte> encoded, std::span<std::byte> room);

/// More than any of the codecs makes of this many bytes.
constexpr std::size_t most_encoded_bytes(std::size_t bytes) { return bytes + bytes / 8 + 1024; }

/// Blosc with shuffled bytes and Zstandard at level 1. Returns how much of `room` it filled.
std::size_t compress(std::span<const std::byte> samples, std::size_t sample_bytes,
                     std::span<std::byte> room);

/// Sets the last kChecksumBytes of `bytes` to the CRC-32C of the others.
void set_checksum(std::span<std::byte> bytes);

}  // namespace rldecon::io::zarr
