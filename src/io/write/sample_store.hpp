#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "src/core/host_memory.hpp"
#include "src/io/atomic_file.hpp"
#include "src/io/write/container.hpp"

namespace rldecon::io {

/// Puts samples into an output that has no structure yet. Uncompressed planes have fixed places.
/// Compressed strips are appended, and each volume's are followed by a table of where they are.
class SampleStore {
 public:
  /// The samples lie from `start` on, and what is to be kept of them ends at `end`. `layout` and
  /// `file` must outlive the store.
  SampleStore(const OutputLayout& layout, const File& file, std::filesystem::path target,
              std::uint64_t start, std::uint64_t end, int threads);

  /// Stores `box` times `scale`, and returns how many samples were clipped.
  Index write_box(Slot slot, Point corner, StackView box, double scale);
  [[nodiscard]] bool is_covered(Slot slot) const;
  /// Forgets the boxes of a volume that is not going to be completed by them.
  void abandon(Slot slot);
  /// Covers a volume with `value`, in place of any boxes that have come.
  void fill(Slot slot, float value);
  /// Completes a volume that boxes cover. The result is never 0, and finds its strips again.
  std::uint64_t finish(Slot slot);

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

  [[nodiscard]] std::uint64_t plane_offset(Slot slot, Index z) const;
  std::span<const std::byte> encode(std::span<const float> samples, double scale, Index& clipped);
  void write_rows(const File& file, std::uint64_t plane_start, Point corner, Index width,
                  std::span<const std::byte> rows) const;
  void append_plane(Progress& progress, Index z, std::span<const std::byte> plane);
  std::span<std::byte> staging();

  const OutputLayout& layout_;
  const File& file_;
  std::filesystem::path target_;
  std::uint64_t start_;
  std::uint64_t end_;
  int threads_;
  std::map<Index, Progress> unfinished_;
  HostMemory<std::byte> staging_;
};

}  // namespace rldecon::io
