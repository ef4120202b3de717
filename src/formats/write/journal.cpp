#include "src/formats/write/journal.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "src/formats/hash.hpp"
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

/// An offset, a number of bytes and their hash.
using WriteEntry = std::array<std::uint64_t, 3>;

bool holds_write(const File& partial, const WriteEntry& write) {
  const auto [offset, bytes, hash] = write;
  if (bytes > kMaxDescriptionBytes || bytes > partial.size() || offset > partial.size() - bytes)
    return false;
  const std::string stored = partial.read_text(offset, bytes);
  return hash64(std::as_bytes(std::span(stored))) == hash;
}

/// Adds the frames of those `lines` that are whole, and whose samples are.
void adopt_unsynced(const std::string& lines, const File& partial, Journal& journal) {
  std::vector<FrameHash>& hashes = journal.recording.record.frame_hashes;
  std::istringstream stream(lines);
  for (std::string text; std::getline(stream, text);) {
    const nlohmann::json line = parse_json_object(text);
    const auto frame = json_member(line, "frame", hashes.size());
    const auto ends = json_member(line, "ends", std::vector<std::uint64_t>());
    const auto writes = json_member(line, "writes", std::vector<WriteEntry>());
    if (frame >= hashes.size() || ends.size() * hashes.size() != journal.end_offsets.size() ||
        writes.empty() ||
        !std::ranges::all_of(writes, std::bind_front(holds_write, std::cref(partial))))
      continue;
    hashes[frame] = json_member(line, "hash", FrameHash{0});
    std::ranges::copy(ends, &journal.end_offsets[frame * ends.size()]);
  }
}

}  // namespace

std::optional<Journal> Journal::read(const std::filesystem::path& target) {
  const File file = File::open(path_for(target));
  const std::string bytes = file.read_text(0, std::min(file.size(), kMaxDescriptionBytes));
  const std::size_t line_end = bytes.find('\n');
  if (line_end == std::string::npos && kSignature.starts_with(bytes.substr(0, kSignature.size())))
    return std::nullopt;
  const nlohmann::json line = parse_json_object(std::string_view(bytes).substr(0, line_end));
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number_unsigned() ? line[key].get<std::uint64_t>()
                                                                : UINT64_MAX;
  };
  const std::uint64_t seed_bytes = number("seed_bytes");
  const std::uint64_t volumes = number("volumes");
  if (number("rldecon_journal") != kJournalFormat || seed_bytes > kMaxDescriptionBytes ||
      volumes > kMaxPlanes || number("head_bytes") > kMaxDescriptionBytes) {
    throw InputError(file.name() + ": damaged, or not from this version of rldecon");
  }
  const std::uint64_t start = offsets_start(line_end + 1 + seed_bytes);
  const std::uint64_t end = start + volumes * kOffsetBytes;
  if (bytes.size() < end) return std::nullopt;

  const auto text = [&](const char* key) { return json_member<std::string>(line, key, ""); };
  Journal journal{
      {.record = {.version = text("version"),
                  .parameters = text("parameters"),
                  .fingerprint = text("fingerprint"),
                  .frame_hashes = parse_hashes(text("frame_hashes"))},
       .layout = text("layout"),
       .supersedes = json_member(line, "replaces", false) && !json_member(line, "inherits", false)},
      {number("head_bytes"), bytes.substr(line_end + 1, seed_bytes)},
      std::vector<std::uint64_t>(volumes)};
  file.read(start, std::as_writable_bytes(std::span(journal.end_offsets)));
  if (bytes.size() > end && std::filesystem::is_regular_file(partial_path(target)))
    adopt_unsynced(bytes.substr(end), File::open(partial_path(target)), journal);
  return journal;
}

std::string Journal::unsynced_line(Index frame, std::span<const HashedRange> writes) const {
  const std::vector<FrameHash>& hashes = recording.record.frame_hashes;
  const std::size_t channels = end_offsets.size() / hashes.size();
  const std::uint64_t* ends = &end_offsets[frame * channels];
  std::vector<WriteEntry> entries;
  for (const auto& [range, hash] : writes) entries.push_back({range.offset, range.bytes, hash});
  return dump_json({{"frame", frame},
                    {"hash", hashes[frame]},
                    {"ends", std::vector(ends, ends + channels)},
                    {"writes", entries}}) +
         '\n';
}

std::string Journal::bytes() const {
  const Provenance& record = recording.record;
  std::string bytes = dump_json({{"rldecon_journal", kJournalFormat},
                                 {"version", record.version},
                                 {"layout", recording.layout},
                                 {"fingerprint", record.fingerprint},
                                 {"frame_hashes", to_hex(record.frame_hashes)},
                                 {"parameters", record.parameters},
                                 {"replaces", recording.supersedes},
                                 {"head_bytes", head.bytes},
                                 {"seed_bytes", head.seed.size()},
                                 {"volumes", end_offsets.size()}}) +
                      '\n' + head.seed;
  bytes.resize(offsets_start(bytes.size()));
  return bytes.append(reinterpret_cast<const char*>(end_offsets.data()),
                      end_offsets.size() * kOffsetBytes);
}

}  // namespace rldecon::io
