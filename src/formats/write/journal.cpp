#include "src/formats/write/journal.hpp"

#include <unistd.h>

#include <algorithm>

#include "src/formats/json.hpp"
#include "src/formats/limits.hpp"

namespace rldecon::io {
namespace {

constexpr int kJournalFormat = 1;
constexpr std::uint64_t kOffsetBytes = sizeof(std::uint64_t);

/// The end offsets are aligned, so that none straddles two sectors.
std::uint64_t offsets_start(std::uint64_t line_and_seed) {
  return (line_and_seed + kOffsetBytes - 1) / kOffsetBytes * kOffsetBytes;
}

}  // namespace

bool JournalState::has_finished_volume() const {
  return std::ranges::any_of(end_offsets, [](std::uint64_t end_offset) { return end_offset != 0; });
}

Journal::Journal(const std::filesystem::path& target)
    : path_(path_for(target)), partial_path_(partial_path_for(target)) {
  std::optional<File> claimed = File::claim(path_, target);
  if (!claimed) {
    throw InputError(target.string() +
                     ": another process is writing it; wait for that, or choose another output");
  }
  file_ = std::move(*claimed);
}

std::filesystem::path Journal::path_for(const std::filesystem::path& target) {
  return target.string() + ".journal";
}

std::filesystem::path Journal::partial_path_for(const std::filesystem::path& target) {
  return target.string() + ".partial";
}

std::optional<JournalState> Journal::read(const std::filesystem::path& target) {
  std::error_code ignored;
  if (!std::filesystem::exists(partial_path_for(target), ignored) ||
      !std::filesystem::exists(path_for(target), ignored)) {
    return std::nullopt;
  }
  const File file = File::open(path_for(target));
  const std::string bytes = file.read_text(0, std::min(file.size(), kMaxDescriptionBytes));
  const std::size_t line_end = bytes.find('\n');
  if (line_end == std::string::npos) return std::nullopt;
  const nlohmann::json line = parse_json_object(std::string_view(bytes).substr(0, line_end));
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number_unsigned() ? line[key].get<std::uint64_t>()
                                                                : UINT64_MAX;
  };
  const std::uint64_t seed_bytes = number("seed_bytes");
  const std::uint64_t volumes = number("volumes");
  if (number("rldecon_journal") != kJournalFormat || seed_bytes > kMaxDescriptionBytes ||
      volumes > kMaxPlanes || number("head_bytes") > kMaxDescriptionBytes) {
    throw InputError(file.name() +
                     ": damaged, or from another version of rldecon; start again with --overwrite");
  }
  const std::uint64_t start = offsets_start(line_end + 1 + seed_bytes);
  if (bytes.size() != start + volumes * kOffsetBytes) return std::nullopt;

  JournalState state{.layout = json_member<std::string>(line, "layout", ""),
                     .fingerprint = json_member<std::string>(line, "fingerprint", ""),
                     .parameters = json_member<std::string>(line, "parameters", "{}"),
                     .replaces = json_member(line, "replaces", false),
                     .inherits = json_member(line, "inherits", false),
                     .head = {number("head_bytes"), bytes.substr(line_end + 1, seed_bytes)},
                     .end_offsets = std::vector<std::uint64_t>(volumes)};
  file.read(start, std::as_writable_bytes(std::span(state.end_offsets)));
  return state;
}

void Journal::clear() {
  file_.resize(0);
  file_.sync();
}

void Journal::write(const JournalState& state) {
  std::string bytes = dump_json({{"rldecon_journal", kJournalFormat},
                                 {"layout", state.layout},
                                 {"fingerprint", state.fingerprint},
                                 {"parameters", state.parameters},
                                 {"replaces", state.replaces},
                                 {"inherits", state.inherits},
                                 {"head_bytes", state.head.bytes},
                                 {"seed_bytes", state.head.seed.size()},
                                 {"volumes", state.end_offsets.size()}}) +
                      '\n' + state.head.seed;
  bytes.resize(offsets_start(bytes.size()) + state.end_offsets.size() * kOffsetBytes);
  file_.write(0, bytes);
  file_.sync();
}

void Journal::record(Index volume, Index volume_count, std::uint64_t end_offset) {
  const std::uint64_t offset = file_.size() - (volume_count - volume) * kOffsetBytes;
  file_.write(offset, std::as_bytes(std::span(&end_offset, 1)));
}

void Journal::remove() noexcept {
  if (!file_.is_ours()) return;
  ::unlink(partial_path_.c_str());
  ::unlink(path_.c_str());
}

}  // namespace rldecon::io
