#include "src/formats/tiff/directory.hpp"

#include <algorithm>
#include <array>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io::tiff {

const Entry* Directory::find(Tag tag) const {
  const auto entry = std::ranges::find(entries, tag, &Entry::tag);
  return entry == entries.end() ? nullptr : &*entry;
}

TiffFile::TiffFile(const std::filesystem::path& path) : File(File::open(path)) {
  const std::string start = read_text(0, 4);
  order_ = start.starts_with("MM") ? std::endian::big : std::endian::little;
  const std::uint64_t version = decode_unsigned(start.substr(2), order_);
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
    throw Malformed("the TIFF is damaged or unfinished: there is no directory at offset {}",
                    offset);
  }
  const std::uint64_t start = offset + dialect_.entry_count();
  const std::uint64_t word = dialect_.word();
  const std::string table = read_text(start, count * dialect_.entry() + word);
  const auto decode = [&](std::uint64_t at, std::uint64_t bytes) {
    return decode_unsigned(std::string_view(table).substr(at, bytes), order_);
  };

  Directory result{.offset = offset, .next = decode(table.size() - word, word)};
  result.entries.reserve(count);
  for (std::uint64_t at = 0; at < count * dialect_.entry(); at += dialect_.entry()) {
    result.entries.push_back({.tag = static_cast<Tag>(decode(at, 2)),
                              .type = static_cast<FieldType>(decode(at + 2, 2)),
                              .count = decode(at + 4, word),
                              .field_offset = start + at + 4 + word,
                              .field = table.substr(at + 4 + word, word)});
  }
  return result;
}

std::vector<std::uint64_t> TiffFile::decode_all(std::string_view bytes, std::uint64_t size) const {
  std::vector<std::uint64_t> values(bytes.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = decode_unsigned(bytes.substr(i * size, size), order_);
  }
  return values;
}

std::string TiffFile::value_bytes(const Entry& entry, std::uint64_t size,
                                  std::uint64_t most) const {
  const std::uint64_t bytes = std::min(entry.count, most) * size;
  return entry.count <= dialect_.word() / size ? entry.field.substr(0, bytes)
                                               : read_text(offset_in(entry), bytes);
}

std::vector<std::uint64_t> TiffFile::integers_at(std::uint64_t offset, std::uint64_t count,
                                                 std::uint64_t bytes) const {
  return decode_all(read_text(offset, count * bytes), bytes);
}

std::uint64_t TiffFile::offset_in(const Entry& entry) const {
  return decode_unsigned(entry.field, order_);
}

std::vector<std::uint64_t> TiffFile::integers(const Entry& entry, std::uint64_t most) const {
  // The size of each of TIFF's and BigTIFF's field types, or 0 if it is not an integer.
  static constexpr std::array<std::uint8_t, 19> kBytes{0, 1, 0, 2, 4, 0, 1, 0, 2, 4,
                                                       0, 0, 0, 4, 0, 0, 8, 8, 8};
  const auto type = static_cast<std::size_t>(entry.type);
  const std::uint64_t size = type < kBytes.size() ? kBytes[type] : 0;
  if (size == 0) {
    throw Malformed("the TIFF is damaged: tag {} is not an integer", static_cast<int>(entry.tag));
  }
  return decode_all(value_bytes(entry, size, most), size);
}

std::uint64_t TiffFile::integer(const Directory& directory, Tag tag, std::uint64_t fallback) const {
  const Entry* entry = directory.find(tag);
  return entry == nullptr || entry->count == 0 ? fallback : integers(*entry, 1).front();
}

double TiffFile::rational(const Directory& directory, Tag tag) const {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr || entry->type != FieldType::rational || entry->count == 0) return 0;
  const std::vector<std::uint64_t> parts = decode_all(value_bytes(*entry, 8, 1), 4);
  return parts[1] == 0 ? 0 : static_cast<double>(parts[0]) / static_cast<double>(parts[1]);
}

std::string TiffFile::text(const Directory& directory, Tag tag) const {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr) return {};
  if (entry->count > kMaxDescriptionBytes) {
    throw Malformed("the header claims a text of {} bytes, over the limit of {}", entry->count,
                    kMaxDescriptionBytes);
  }
  std::string value = value_bytes(*entry, 1, entry->count);
  value.resize(std::min(value.find('\0'), value.size()));
  return value;
}

}  // namespace rldecon::io::tiff
