#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "kernels/pointwise/reductions.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/output/state.hpp"

namespace rldecon::job {

/// Each voxel's moments in float64. A channel has a file: the header, a byte for each frame that is
/// 1 if the moments include it, and the moments in row-major order. Adding writes a new file and
/// renames it, so a kill leaves the old one whole. Any thread may call; calls take turns.
class SummaryState final : public State {
 public:
  using ReadPlane = std::function<void(Index z, std::span<kernels::Moments> plane)>;

  SummaryState(std::filesystem::path output, StateHeader header);

  void load() override;
  [[nodiscard]] bool has(Index row) const override;
  [[nodiscard]] bool has(Index row, Index channel) const;
  void append(const State& shard, Index first_row) override;

  /// Adds the moments of `box` over the frames in `rows`. They count once boxes for those same
  /// frames have covered the volume.
  void add(Index channel, const std::vector<Index>& rows, const Box& box, const ReadPlane& read);

 private:
  struct Channel {
    /// Nothing until it has a frame.
    std::optional<io::File> file;
    std::uint64_t start = 0;
    std::string included;
  };
  /// A channel's next file, which boxes are filling.
  struct Update {
    Index channel;
    std::vector<Index> rows;
    Index voxels = 0;
    std::unique_ptr<io::AtomicFile> file;
  };

  void write_output(const io::WriteOptions& options) const override;
  [[nodiscard]] std::vector<std::filesystem::path> files() const override;
  [[nodiscard]] std::uint64_t body_bytes() const override {
    return rows_ + shape_.size() * sizeof(kernels::Moments);
  }
  void load_channel(Index channel);
  void read_moments(Index channel, Index voxel, std::span<kernels::Moments> moments) const;
  [[nodiscard]] double frames_in(Index channel) const;

  mutable std::recursive_mutex turn_;
  std::vector<Channel> stored_;
  std::optional<Update> update_;
};

}  // namespace rldecon::job
