#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "src/formats/file.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/options/json.hpp"

// A summary or a table of traces grows in `NAME.state`, and the output is made from that at the
// end. The state stays for as long as it can still be needed: while frames are missing, for merging
// shards, and beside a .csv, which has no place for a record.
namespace rldecon::job {

/// How a state file begins: a line with the output's record, and then each frame's number as 8
/// bytes. The record's parameters have the "frame_count", the "channels" and the "shape" of a
/// frame's result.
struct StateHeader {
  io::Provenance record;
  std::vector<Index> frames;

  /// Throws InputError if the file is no state, or is damaged.
  static StateHeader read(const io::File& file);
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] Json parameters() const;
  [[nodiscard]] Index channels() const;
  [[nodiscard]] Shape shape() const;
};

std::filesystem::path state_path(const std::filesystem::path& output);

/// The state of one output.
class State {
 public:
  State(std::filesystem::path output, StateHeader header);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State();

  [[nodiscard]] const StateHeader& header() const { return header_; }

  /// Adopts what is on disk, whose header must be this one. Throws InputError if it is damaged.
  virtual void load() = 0;
  /// Keeps other processes off the output, and unless the state was loaded, puts an empty one in
  /// its place. So an --overwrite that is killed at once can still be resumed.
  virtual void open_for_writing();
  [[nodiscard]] virtual bool has(Index row) const = 0;
  /// Takes in a state of the same kind, whose frames come from `first_row` on.
  virtual void append(const State& shard, Index first_row) = 0;
  /// Writes the output unless no frame is there. Of `options`, the compression and the threads
  /// count.
  void publish(const io::WriteOptions& options, bool overwrite);

 protected:
  virtual void write_output(const io::WriteOptions& options) const = 0;
  [[nodiscard]] virtual std::vector<std::filesystem::path> files() const = 0;
  /// What follows the header. All zeros means that it has no frame.
  [[nodiscard]] virtual std::uint64_t body_bytes() const = 0;
  /// Opens one of those, and gives where its own data begin. Throws InputError.
  [[nodiscard]] std::uint64_t check_header(const io::File& file) const;
  void remove_files() const;

  std::filesystem::path output_;
  StateHeader header_;
  Index rows_;
  Index channels_;
  Shape shape_;
  bool loaded_ = false;
  std::optional<io::File> lock_;
  /// Whether this run made the state and has put nothing in it.
  std::atomic<bool> is_empty_{false};
};

}  // namespace rldecon::job
