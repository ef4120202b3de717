#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "src/formats/write/container.hpp"

namespace rldecon::io {

/// What a recording's journal says of its partial file.
struct JournalState {
  /// The layout and the options that change the samples, in words.
  std::string layout;
  std::string fingerprint;
  /// Those of the record, as text. A journal need not have them.
  std::string parameters;
  /// The recording may replace the file at its name.
  bool replaces = false;
  /// That file is an earlier state of this recording, whose finished volumes count as finished.
  bool inherits = false;
  Head head;
  /// For each volume, where its samples end in the partial file, or 0 while it is unfinished.
  std::vector<std::uint64_t> end_offsets;

  [[nodiscard]] bool has_finished_volume() const;
};

/// The file `NAME.journal`: a line of JSON, the head's seed, and eight bytes for each volume.
/// It has its full length from the start, so recording a volume is one small write that a kill
/// cannot tear and a full disk cannot refuse. Its lock keeps other writers off the recording.
class Journal {
 public:
  /// Throws InputError if another process holds the journal.
  explicit Journal(const std::filesystem::path& target);

  static std::filesystem::path path_for(const std::filesystem::path& target);
  static std::filesystem::path partial_path_for(const std::filesystem::path& target);
  /// Nothing if there is no partial file, or its journal was never completed.
  static std::optional<JournalState> read(const std::filesystem::path& target);

  [[nodiscard]] File open_partial() const { return file_.under_claim(partial_path_); }
  void clear();
  void write(const JournalState& state);
  /// The volume's samples must be on the disk already.
  void record(Index volume, Index volume_count, std::uint64_t end_offset);
  /// Removes the journal and the partial file.
  void remove() noexcept;

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  File file_;
};

}  // namespace rldecon::io
