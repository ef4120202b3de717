#pragma once

#include "src/output/output.hpp"
#include "src/output/state.hpp"

namespace rldecon::output {

/// A summary or a table of traces. Its state stays for as long as it can still be needed: while
/// frames are missing, for merging shards, and beside a .csv, which has no place for a record.
class StateOutput final : public Output {
 public:
  /// The wanted parameters have what StateHeader asks for.
  using Output::Output;

  /// Once it is open: whether it needs no state, and otherwise that.
  [[nodiscard]] bool is_whole() const { return !state_; }
  template <class Kind>
  [[nodiscard]] Kind& state() const {
    return dynamic_cast<Kind&>(*state_);
  }
  void abandon(Index /*row*/) override { state_->abandon(); }
  ~StateOutput() override;

 private:
  [[nodiscard]] StateHeader header() const;
  void inspect(const Visit& visit) const override;
  [[nodiscard]] Stored inspect_state(const std::filesystem::path& file) const;
  [[nodiscard]] Stored inspect_output(const std::optional<Stored>& state) const;
  void open() override;
  void store(Index row, FrameHash hash) override { state_->commit(row, hash); }
  bool conclude() override;

  /// Where the state grows: as `NAME.partial` while an output that is to be replaced needs its own.
  std::filesystem::path file_;
  /// Null if the output is there whole, and has no state any more.
  std::unique_ptr<State> state_;
};

/// Whether a file begins as a table of traces does.
bool is_trace_table(const std::filesystem::path& file);

}  // namespace rldecon::output
