#include "src/formats/write/journal.hpp"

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
  if (bytes.size() != start + volumes * kOffsetBytes) return std::nullopt;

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
  return journal;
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
