#pragma once

#include "src/formats/write/container.hpp"

namespace rldecon::io {

/// The file `NAME.journal`, which says what `NAME.partial` holds: a line of JSON, the head's seed,
/// and eight bytes for each volume. It has its full length from the start, so recording a frame
/// takes small writes that a full disk cannot refuse.
///
/// Those vouch for samples that are on the disk. Until the next sync, a frame has a line at the end
/// instead, with hashes of its samples. After a kill they all match, and after a power cut those do
/// that reached the disk.
struct Journal {
  /// Its keys are sorted, so it begins with this one.
  static constexpr std::string_view kSignature = R"({"fingerprint":)";

  /// Without its volumes.
  StoredRecording recording;
  Head head;
  /// For each volume, where its samples end in the partial file, or 0 while it is unfinished.
  std::vector<std::uint64_t> end_offsets;

  static std::filesystem::path path_for(const std::filesystem::path& target) {
    return target.string() + ".journal";
  }
  /// Nothing if it was never completed. Throws InputError if it is damaged, or is no journal.
  static std::optional<Journal> read(const std::filesystem::path& target);
  [[nodiscard]] std::string bytes() const;
  /// The line for a frame that this journal has, and that `writes` have stored.
  [[nodiscard]] std::string unsynced_line(Index frame, std::span<const HashedRange> writes) const;
};

}  // namespace rldecon::io
