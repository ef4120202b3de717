#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "src/formats/file.hpp"
#include "src/formats/tiff/tags.hpp"

// The structure of a TIFF file. libtiff decodes the pixels, but it mends or skips what looks wrong,
// which would hide a truncated file, and it cannot follow the vendors' departures from the format.
namespace rldecon::io::tiff {

struct Entry {
  Tag tag{};
  FieldType type{};
  std::uint64_t count = 0;
  /// Where in the file the entry's last word is, and what it holds: the values or their offset.
  std::uint64_t field_offset = 0;
  std::string field;
};

struct Directory {
  std::uint64_t offset = 0;
  std::uint64_t next = 0;
  std::vector<Entry> entries;

  /// The first entry with this tag, or null.
  [[nodiscard]] const Entry* find(Tag tag) const;
};

class TiffFile : public File {
 public:
  explicit TiffFile(const std::filesystem::path& path);

  [[nodiscard]] std::endian order() const { return order_; }
  [[nodiscard]] Dialect dialect() const { return dialect_; }
  [[nodiscard]] std::uint64_t first_directory() const { return first_directory_; }

  [[nodiscard]] Directory directory(std::uint64_t offset) const;

  /// `count` unsigned integers of `bytes` each, in the file's byte order.
  [[nodiscard]] std::vector<std::uint64_t> integers_at(std::uint64_t offset, std::uint64_t count,
                                                       std::uint64_t bytes = 4) const;
  /// The entry's last word taken as an offset, whatever its type and count say.
  [[nodiscard]] std::uint64_t offset_in(const Entry& entry) const;
  /// The first `most` values of an integer entry.
  [[nodiscard]] std::vector<std::uint64_t> integers(const Entry& entry, std::uint64_t most) const;

  [[nodiscard]] std::uint64_t integer(const Directory& directory, Tag tag,
                                      std::uint64_t fallback) const;
  /// 0 if the tag is absent or holds no fraction.
  [[nodiscard]] double rational(const Directory& directory, Tag tag) const;
  /// Up to the first null character; empty if the tag is absent.
  [[nodiscard]] std::string text(const Directory& directory, Tag tag) const;

 private:
  [[nodiscard]] std::vector<std::uint64_t> decode_all(std::string_view bytes,
                                                      std::uint64_t size) const;
  [[nodiscard]] std::string value_bytes(const Entry& entry, std::uint64_t size,
                                        std::uint64_t most) const;

  std::endian order_ = std::endian::little;
  Dialect dialect_;
  std::uint64_t first_directory_ = 0;
};

}  // namespace rldecon::io::tiff
