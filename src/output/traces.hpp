#pragma once

#include <span>

#include "src/output/state.hpp"

namespace rldecon::job {

/// The table of traces. After the header, each frame has a place for its float32 means, channel by
/// channel, and 8 bytes of checksum. A row that was never written, or that a power cut tore, fails
/// its checksum, so no row has to wait for the disk. The record has the "label_numbers", and the
/// "seconds_per_frame" if they are known. Threads may write different rows at once.
class TraceState final : public State {
 public:
  TraceState(std::filesystem::path output, StateHeader header);

  void load() override;
  void open_for_writing() override;
  [[nodiscard]] bool has(Index row) const override { return read(row).has_value(); }
  void append(const State& shard, Index first_row) override;

  void write(Index row, std::span<const float> means);

 private:
  void renew_input_hashes();
  void write_output(const io::WriteOptions& options) const override;
  [[nodiscard]] std::vector<std::filesystem::path> files() const override {
    return {state_path(output_)};
  }
  [[nodiscard]] std::uint64_t body_bytes() const override { return offset_of(rows_) - start_; }
  void write_csv(bool overwrite) const;
  [[nodiscard]] std::optional<std::vector<float>> read(Index row) const;
  /// With NaN for a frame that is missing.
  [[nodiscard]] std::vector<float> shown(Index row) const;
  [[nodiscard]] std::uint64_t offset_of(Index row) const;

  io::File file_;
  std::uint64_t start_ = 0;
};

}  // namespace rldecon::job
