#pragma once

#include <filesystem>
#include <optional>

#include "src/formats/atomic_file.hpp"
#include "src/formats/write/resume.hpp"

namespace rldecon::io {

/// The file that an output grows in, and the account of which volumes it holds. A recording's is a
/// partial file with a journal; any other is temporary and dies with this object.
class Workspace {
 public:
  /// Throws as VolumeWriter's constructor does.
  Workspace(const std::filesystem::path& path, const OutputLayout& layout,
            const WriteOptions& options);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] const std::filesystem::path& target() const { return target_; }
  [[nodiscard]] const File& file() const { return temporary_ ? temporary_->file() : partial_; }
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] const JournalState& state() const { return state_; }
  [[nodiscard]] const EarlierWork& earlier() const { return earlier_; }

  /// Notes that a volume is finished. In a recording, it then survives a kill or a power cut.
  void record(Index volume, std::uint64_t end_offset);
  /// Gives the file its name.
  void commit();
  /// Drops the file, whose content has been published in another way.
  void discard();

 private:
  void open_recording(const OutputLayout& layout, const WriteOptions& options);
  void start_file(const OutputLayout& layout);

  std::filesystem::path target_;
  JournalState state_;
  EarlierWork earlier_;
  std::optional<AtomicFile> temporary_;
  std::optional<Journal> journal_;
  File partial_;
};

}  // namespace rldecon::io
