#pragma once

#include <nlohmann/json.hpp>

#include "src/formats/folder.hpp"
#include "src/formats/volume_writer.hpp"

// A summary or a table of traces grows in `NAME.state`, and the output is made from that at the
// end.
namespace rldecon::output {

/// The "output" in the records of those that are not volumes.
inline constexpr const char* kProjections = "projections";
inline constexpr const char* kSummary = "summary";
inline constexpr const char* kTraces = "traces";

inline bool is_csv(const std::filesystem::path& file) {
  return io::lower_case_extension(file) == ".csv";
}

inline std::filesystem::path state_path(const std::filesystem::path& output) {
  return output.string() + ".state";
}

/// How a state file begins: a line with the output's record, and then each frame's number as 8
/// bytes. The record's parameters have the "frame_count", the "channels" and the "shape" of a
/// frame's result.
struct StateHeader {
  /// The number is the format's version.
  static constexpr std::string_view kSignature = "rldecon state 1\n";

  io::Provenance record;
  std::vector<Index> frames;
  /// What it takes in the file that it was read from.
  std::uint64_t stored_bytes = 0;

  /// Throws InputError if the file is no state, or is damaged.
  static StateHeader read(const io::File& file);
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] nlohmann::json parameters() const;
  [[nodiscard]] io::Dimensions dimensions() const;
};

/// The file of one state. Frames go by their rows in it.
class State {
 public:
  State(std::filesystem::path file, StateHeader header);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  /// Of the kind that the header's record names, and with no frame yet.
  static std::unique_ptr<State> make(const std::filesystem::path& file, StateHeader header);
  /// Throws InputError if it is damaged.
  static std::unique_ptr<State> read(const std::filesystem::path& file);

  [[nodiscard]] const StateHeader& header() const { return header_; }
  /// Takes the frames that its file holds, under a header of the same dimensions.
  virtual void load() = 0;
  /// Comes before any frame is added. Only the holder of `claim` writes it.
  virtual void open(const io::File& claim) = 0;
  [[nodiscard]] virtual bool has(Index row) const = 0;
  /// Notes what a frame that has been added was made from.
  virtual void commit(Index row, io::FrameHash hash) = 0;
  virtual void abandon() {}
  /// Takes in a state of the same kind, whose frames come from `first_row` on. They are then
  /// to be committed.
  virtual void append(const State& shard, Index first_row) = 0;
  virtual void write_output(const std::filesystem::path& path, io::WriteOptions options) const = 0;

 protected:
  std::filesystem::path path_;
  StateHeader header_;
  Index rows_;
  io::Dimensions size_;
};

}  // namespace rldecon::output
