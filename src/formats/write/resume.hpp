#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "src/formats/hyperstack.hpp"
#include "src/formats/write/journal.hpp"

namespace rldecon::io {

/// What earlier runs have left of a recording.
struct EarlierWork {
  std::optional<JournalState> partial;
  /// The file at the recording's name, if its finished volumes count.
  std::optional<Hyperstack> published;
  /// For each volume, whether either of them has it.
  std::vector<bool> finished;
};

/// Throws InputError if the work was done with another fingerprint or layout.
EarlierWork find_earlier_work(const std::filesystem::path& target, const OutputLayout& layout,
                              const WriteOptions& options);

[[noreturn]] void refuse_resume(const std::filesystem::path& target, const std::string& reason);

/// What must stay the same for a partial file to be continued, in words.
std::string describe_layout(const OutputLayout& layout, const WriteOptions& options);

}  // namespace rldecon::io
