#pragma once

#include <nlohmann/json.hpp>

#include "src/formats/plane_reader.hpp"
#include "src/formats/zarr/codecs.hpp"
#include "src/formats/zarr/store.hpp"

namespace rldecon::io::zarr {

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
  explicit Array(const Node& node);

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
  void check_sizes(bool sharded);
};

/// A file that is absent holds the fill value, unless the array is known to be `complete`.
std::unique_ptr<PlaneReader> read_array(Store store, Array array, bool complete);

}  // namespace rldecon::io::zarr
