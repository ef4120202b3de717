#pragma once

#include <nlohmann/json.hpp>

#include "src/formats/plane_reader.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io::zarr {

/// Zarr's codecs from bytes to bytes.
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

/// An array or a group, of Zarr v2 or v3. Both members are null if there is neither at the key.
struct Node {
  Node(const Store& store, std::string its_key);

  std::string key;
  /// Null for a group.
  nlohmann::json array;
  nlohmann::json attributes;
};

/// A shard's index has one for each chunk. Both numbers are kAbsent if it is not stored.
struct IndexEntry {
  static constexpr std::uint64_t kAbsent = UINT64_MAX;
  std::uint64_t offset = kAbsent;
  std::uint64_t bytes = kAbsent;
};

/// How an array is stored.
struct Array {
  /// Throws Malformed or, for a member that is absent or of the wrong type, JSON's exception.
  Array(const Store& store, const Node& node);

  /// Of the file at this position in the grid of files.
  [[nodiscard]] std::string file_key(std::span<const Index> position) const;

  std::string key_prefix;
  std::string separator;
  std::vector<Index> shape;
  std::vector<Index> chunk;
  /// What a file holds: a shard, or else one chunk.
  std::vector<Index> file_shape;
  /// A chunk's axes as they are stored, slowest first.
  std::vector<std::size_t> axis_order;
  SampleType type;
  std::endian order = std::endian::little;
  double fill_value = 0;
  /// In the order that they were applied.
  std::vector<Codec> codecs;
  std::size_t chunk_bytes = 0;

  /// Of a shard's index, with its checksum, or 0 without shards.
  std::size_t index_bytes = 0;
  bool index_at_start = false;
  bool index_has_checksum = false;

 private:
  void parse_v2(const nlohmann::json& metadata);
  void parse_v3(const nlohmann::json& metadata);
  void parse_codecs(const nlohmann::json& list);
  void parse_sharding(const nlohmann::json& settings);
  void set_sizes();
};

/// A file that is absent holds the fill value, unless the array is known to be `complete`.
std::unique_ptr<PlaneReader> read_array(Store store, Array array, bool complete);

}  // namespace rldecon::io::zarr
