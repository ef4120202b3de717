#pragma once

#include "src/formats/zarr/array.hpp"
#include "src/formats/zarr/pyramid.hpp"

namespace rldecon::io::zarr {

/// One volume on its way into a store: a shard for each level, under temporary names that the
/// destructor removes. The store and the layout must outlive it.
class VolumeShards {
 public:
  /// The temporary names start with `prefix`.
  VolumeShards(const Store& store, const OutputLayout& layout, std::string prefix, int threads);
  VolumeShards(const VolumeShards&) = delete;
  VolumeShards& operator=(const VolumeShards&) = delete;
  ~VolumeShards();

  /// The most memory that one takes.
  static std::size_t bytes(Shape volume, int threads);

  /// Stores `box` times `scale`, and returns how many samples were clipped.
  Index write_box(Point corner, StackView box, double scale);
  [[nodiscard]] bool is_covered() const { return planes_ == layout_.dimensions.volume.depth; }
  /// Gives the shards their keys. Level 0 is last, so a volume that has that one has them all.
  /// It holds `hash` in its first bytes, which Zarr lets a shard leave out of its index.
  void commit(Slot slot, FrameHash hash);
  /// 0 if it holds none.
  static FrameHash hash_in(const File& shard);

 private:
  static constexpr std::string_view kSignature = "rldecon ";
  static constexpr std::uint64_t kHeadBytes = kSignature.size() + 16;

  struct Shard {
    Level level;
    File file;
    std::vector<IndexEntry> index;
    std::uint64_t end = kHeadBytes;
  };

  [[nodiscard]] std::string name_of(const Shard& shard) const;
  /// Compresses whole planes on several threads. The bytes do not depend on how many.
  Index append_planes(Index first_z, StackView planes, double scale);

  const Store& store_;
  const OutputLayout& layout_;
  std::string prefix_;
  int threads_;
  std::vector<Shard> shards_;
  Index planes_ = 0;
  /// Planes that come in pieces wait here uncompressed, with a count of each one's samples so far.
  File pieces_;
  std::vector<Index> gathered_;
};

}  // namespace rldecon::io::zarr
