#include "src/formats/tiff/directory.hpp"

#include <algorithm>

#include "src/formats/limits.hpp"

namespace rldecon::io::tiff {
namespace {

/// 0 unless the type is an integer.
std::uint64_t integer_bytes(FieldType type) {
  switch (static_cast<int>(type)) {
    case 1:
    case 6:
      return 1;
    case 3:
    case 8:
      return 2;
    case 4:
    case 9:
    case 13:
      return 4;
    case 16:
    case 17:
    case 18:
      return 8;
    default:
      return 0;
  }
}

}  // namespace

const Entry* Directory::find(Tag tag) const {
  const auto entry = std::ranges::find(entries, tag, &Entry::tag);
  return entry == entries.end() ? nullptr : &*entry;
}

TiffFile::TiffFile(const std::filesystem::path& path) : file_(File::open(path)) {
  const std::string start = file_.read_text(0, 4);
  order_ = start.starts_with("MM") ? std::endian::big : std::endian::little;
  const std::uint64_t version = decode(start.substr(2));
  dialect_.big = version == Dialect{.big = true}.version();
  if (!(start.starts_with("II") || start.starts_with("MM")) || version != dialect_.version()) {
    throw InputError(path.string() + ": not a TIFF file; convert it to one");
  }
  first_directory_ = integers_at(dialect_.word(), 1, dialect_.word()).front();
}

Directory TiffFile::directory(std::uint64_t offset) const {
  constexpr std::uint64_t kMostEntries = 4096;  // libtiff's limit
  const std::uint64_t count = integers_at(offset, 1, dialect_.entry_count()).front();
  if (offset < dialect_.header() || count == 0 || count > kMostEntries) {
    throw Malformed("the TIFF is damaged or unfinished: there is no directory at offset " +
                    std::to_string(offset));
  }
  const std::uint64_t start = offset + dialect_.entry_count();
  const std::uint64_t word = dialect_.word();
  const std::string table = file_.read_text(start, count * dialect_.entry() + word);
  const std::string_view bytes = table;

  Directory result{.offset = offset, .next = decode(bytes.substr(bytes.size() - word))};
  result.entries.reserve(count);
  for (std::uint64_t at = 0; at < count * dialect_.entry(); at += dialect_.entry()) {
    result.entries.push_back({.tag = static_cast<Tag>(decode(bytes.substr(at, 2))),
                              .type = static_cast<FieldType>(decode(bytes.substr(at + 2, 2))),
                              .count = decode(bytes.substr(at + 4, word)),
                              .field_offset = start + at + 4 + word,
                              .field = table.substr(at + 4 + word, word)});
  }
  return result;
}

std::uint64_t TiffFile::decode(std::string_view bytes) const {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[order_ == std::endian::big ? i : bytes.size() - 1 - i];
    value = value << 8U | static_cast<unsigned char>(byte);
  }
  return value;
}

std::vector<std::uint64_t> TiffFile::decode_all(std::string_view bytes, std::uint64_t size) const {
  std::vector<std::uint64_t> values(bytes.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = decode(bytes.substr(i * size, size));
  return values;
}

std::string TiffFile::value_bytes(const Entry& entry, std::uint64_t size,
                                  std::uint64_t most) const {
  const std::uint64_t bytes = std::min(entry.count, most) * size;
  return entry.count <= dialect_.word() / size ? entry.field.substr(0, bytes)
                                               : file_.read_text(offset_in(entry), bytes);
}

std::vector<std::uint64_t> TiffFile::integers_at(std::uint64_t offset, std::uint64_t count,
                                                 std::uint64_t bytes) const {
  return decode_all(file_.read_text(offset, count * bytes), bytes);
}

std::uint64_t TiffFile::offset_in(const Entry& entry) const { return decode(entry.field); }

std::vector<std::uint64_t> TiffFile::integers(const Entry& entry, std::uint64_t most) const {
  const std::uint64_t size = integer_bytes(entry.type);
  if (size == 0) {
    throw Malformed("the TIFF is damaged: tag " + std::to_string(static_cast<int>(entry.tag)) +
                    " is not an integer");
  }
  return decode_all(value_bytes(entry, size, most), size);
}

std::uint64_t TiffFile::integer(const Directory& directory, Tag tag, std::uint64_t fallback) const {
  const Entry* entry = directory.find(tag);
  return entry == nullptr || entry->count == 0 ? fallback : integers(*entry, 1).front();
}

std::optional<double> TiffFile::rational(const Directory& directory, Tag tag) const {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr || entry->type != FieldType::rational || entry->count == 0)
    return std::nullopt;
  const std::vector<std::uint64_t> parts = decode_all(value_bytes(*entry, 8, 1), 4);
  if (parts[1] == 0) return std::nullopt;
  return static_cast<double>(parts[0]) / static_cast<double>(parts[1]);
}

std::string TiffFile::text(const Directory& directory, Tag tag) const {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr) return {};
  if (entry->count > kMaxDescriptionBytes) {
    throw Malformed("the header claims a text of " + std::to_string(entry->count) +
                    " bytes, over the limit of " + std::to_string(kMaxDescriptionBytes));
  }
  std::string value = value_bytes(*entry, 1, entry->count);
  value.resize(std::min(value.find('\0'), value.size()));
  return value;
}

}  // namespace rldecon::io::tiff
