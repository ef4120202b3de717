#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <span>

#include "kernels/pointwise/reductions.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/output/state.hpp"

namespace rldecon::output {

/// Each voxel's moments in float64. After the header, each channel has a byte for each frame that
/// is 1 if the moments include it, and then the moments in row-major order. A checkpoint is written
/// as a new file and renamed, so a kill leaves the last one whole.
class SummaryState final : public State {
 public:
  using ReadPlane = std::function<void(Index z, std::span<kernels::Moments> plane)>;

  SummaryState(std::filesystem::path file, StateHeader header);

  void load() override;
  void open(const io::File& /*claim*/) override {}
  [[nodiscard]] bool has(Index row) const override;
  /// In a state of 0.1.0, a frame may be in some channels only.
  [[nodiscard]] bool has(Index row, Index channel) const;
  [[nodiscard]] Index frames_in(Index channel) const;
  void read_moments(Index channel, Index voxel, std::span<kernels::Moments> moments) const;

  /// Gives the next checkpoint the moments of `box` over the frames in `rows`, and over those that
  /// it has already if `is_cumulative`. Boxes must cover every channel.
  void stage(Index channel, const std::vector<Index>& rows, const Box& box, const ReadPlane& read,
             bool is_cumulative);
  /// The checkpoint is made once the last of its frames is committed.
  void commit(Index row, io::FrameHash hash) override;
  void abandon() override;
  void append(const State& shard, Index first_row) override;
  void write_output(const std::filesystem::path& path, io::WriteOptions options) const override;

  /// Whoever stages and commits holds this throughout, since each builds on the last checkpoint.
  mutable std::recursive_mutex turn;

 private:
  struct Channel {
    /// Null until it has a frame.
    std::shared_ptr<io::File> file;
    std::uint64_t start = 0;
    std::string included;
    /// The same for the next checkpoint.
    std::string staged;
  };

  [[nodiscard]] std::uint64_t channel_bytes() const {
    return rows_ + size_.volume.size() * sizeof(kernels::Moments);
  }
  void checkpoint();

  std::vector<Channel> channels_;
  std::unique_ptr<io::AtomicFile> next_;
  std::uint64_t next_start_ = 0;
  std::set<Index> uncommitted_;
};

}  // namespace rldecon::output
