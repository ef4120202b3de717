#pragma once

#include <span>

#include "src/output/state.hpp"

namespace rldecon::output {

/// The table of traces. After the header, each frame has a place for its float32 means, channel by
/// channel, and 8 bytes of checksum. A row that was never written, or that a power cut tore, fails
/// its checksum, so no row has to wait for the disk. The record has the "label_numbers", and the
/// "seconds_per_frame" if they are known. Threads may write different rows at once.
class TraceState final : public State {
 public:
  using State::State;

  void load() override;
  void open(const io::File& claim) override;
  [[nodiscard]] bool has(Index row) const override { return read(row).has_value(); }
  /// The row counts once it is committed.
  void write(Index row, std::span<const float> means);
  void commit(Index row, io::FrameHash hash) override;
  void append(const State& shard, Index first_row) override;
  void write_output(const std::filesystem::path& path, io::WriteOptions options) const override;

 private:
  void write_csv(const std::filesystem::path& path, bool overwrite) const;
  [[nodiscard]] std::vector<float> read_unchecked(Index row) const;
  [[nodiscard]] std::optional<std::vector<float>> read(Index row) const;
  /// With NaN for a frame that is missing.
  [[nodiscard]] std::vector<float> shown(Index row) const;
  [[nodiscard]] std::uint64_t offset_of(Index row) const;

  io::File file_;
  std::uint64_t start_ = 0;
  std::uint64_t hashes_start_ = 0;
};

}  // namespace rldecon::output
