#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "src/formats/atomic_file.hpp"
#include "src/formats/write/container.hpp"

namespace rldecon::io {

/// Stores samples times `scale` as the nearest uint16, and returns how many were out of range.
int quantise(std::span<const float> samples, double scale, std::byte* stored);

/// Puts samples into an output that has no structure yet. Uncompressed planes have fixed places.
/// Compressed strips are appended, and each volume's are followed by a table of where they are.
/// Several threads convert, compress and write a box, and the bytes do not depend on how many.
class SampleStore {
 public:
  /// The samples lie from `start` on, and what is to be kept of them ends at `end`. `layout` and
  /// `file` must outlive the store.
  SampleStore(const OutputLayout& layout, const File& file, std::filesystem::path target,
              std::uint64_t start, std::uint64_t end, int threads);
  ~SampleStore();

  /// The most memory that a store's threads take.
  static std::size_t buffer_bytes(const OutputLayout& layout, int threads);

  /// Stores `box` times `scale`, and returns how many samples were clipped.
  Index write_box(Slot slot, Point corner, StackView box, double scale);
  [[nodiscard]] bool is_covered(Slot slot) const;
  /// Forgets the boxes of a volume that is not going to be completed by them.
  void abandon(Slot slot);
  /// Covers a volume with `value`, in place of any boxes that have come.
  void fill(Slot slot, float value);
  /// Completes a volume that boxes cover. The result is never 0, and finds its strips again.
  std::uint64_t finish(Slot slot);

  /// From here on it hashes what it writes, until a box is less than whole planes.
  void hash_writes() { hashes_writes_ = true; }
  [[nodiscard]] bool hashes_writes() const { return hashes_writes_; }
  /// Those since the last call.
  std::vector<HashedRange> take_writes() { return std::exchange(writes_, {}); }

  [[nodiscard]] std::vector<ByteRange> strips(Slot slot, std::uint64_t end_offset) const;
  [[nodiscard]] std::uint64_t end() const { return end_; }

 private:
  /// A volume of which some boxes have come.
  struct Progress {
    Index samples = 0;
    /// Compressed planes so far; the others have empty strips.
    std::vector<ByteRange> strips;
    /// Uncompressed planes that come in pieces wait here.
    std::unique_ptr<AtomicFile> pieces;
  };

  struct Buffers;
  /// Gives the stored form of a box's samples from `first` on, as many as fill `room`. It puts
  /// them there unless they are in memory already. Several threads call it at once.
  using Encoder = std::function<std::span<const std::byte>(Index first, std::span<std::byte> room)>;

  [[nodiscard]] std::uint64_t plane_offset(Slot slot, Index z) const;
  void store(Slot slot, const Box& box, const Encoder& encode);
  /// Writes a box, uncompressed, into the planes that start at plane_start(z) in `file`.
  void write_in_place(const File& file, const std::function<std::uint64_t(Index)>& plane_start,
                      const Box& box, const Encoder& encode);
  /// Compresses and appends a box of whole planes.
  void append_planes(Progress& progress, const Box& box, const Encoder& encode);
  void note_write(std::uint64_t offset, std::span<const std::byte> bytes);
  /// Makes buffers for as many threads as `box` can keep busy, and returns that number.
  int prepare_threads(const Box& box);

  const OutputLayout& layout_;
  const File& file_;
  /// Only for planes that are large and uncompressed.
  std::optional<DirectWriter> direct_;
  std::filesystem::path target_;
  std::uint64_t start_;
  std::uint64_t end_;
  int threads_;
  std::map<Index, Progress> unfinished_;
  std::vector<Buffers> buffers_;
  bool hashes_writes_ = false;
  std::mutex writes_turn_;
  std::vector<HashedRange> writes_;
};

}  // namespace rldecon::io
