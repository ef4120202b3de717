#include "src/formats/mat/v5.hpp"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

namespace rldecon::io {
namespace {

/// Every element starts with a tag: its type and its length.
constexpr std::uint64_t kMatTagBytes = 8;

void require_of_variable(bool holds) {
  if (holds) return;
  throw Malformed("the MATLAB file is damaged: a variable does not hold what its header claims");
}

/// The bytes of one variable in order, inflated if it is compressed.
class MatStream {
 public:
  MatStream(const File& file, std::uint64_t offset, std::endian order)
      : file_(file), order_(order), offset_(offset), end_(offset + kMatTagBytes) {
    const std::uint64_t type = word();
    end_ += word();
    file.require(offset, end_ - offset);
    if (type != MAT_T_COMPRESSED) {
      offset_ = offset;
    } else if (inflateInit(&zlib_) == Z_OK) {
      inflating_.reset(&zlib_);
    } else {
      throw std::bad_alloc();
    }
    position_ = 0;
  }

  /// Where the variable ends in the file.
  [[nodiscard]] std::uint64_t end() const { return end_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  std::uint64_t word() {
    std::array<char, 4> bytes{};
    read(bytes);
    return decode_unsigned({bytes.data(), bytes.size()}, order_);
  }

  void skip_to(std::uint64_t position) {
    require_of_variable(position >= position_);
    if (!inflating_) {
      offset_ += position - std::exchange(position_, position);
      return require_of_variable(offset_ <= end_);
    }
    while (position_ < position) {
      read(std::span(scratch_).first(std::min(kPieceBytes, position - position_)));
    }
  }

  /// Inflates up to the checksum.
  void finish() {
    while (inflating_ && !ended_) inflate_into(scratch_);
  }

 private:
  static constexpr std::uint64_t kPieceBytes = 32 << 10;

  void read(std::span<char> bytes) {
    position_ += bytes.size();
    if (inflating_) {
      inflate_into(bytes);
      return require_of_variable(zlib_.avail_out == 0);
    }
    require_of_variable(offset_ + bytes.size() <= end_);
    file_.read(std::exchange(offset_, offset_ + bytes.size()), std::as_writable_bytes(bytes));
  }

  void inflate_into(std::span<char> bytes) {
    zlib_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    zlib_.avail_out = bytes.size();
    while (zlib_.avail_out > 0 && !ended_) {
      if (zlib_.avail_in == 0) {
        input_ = file_.read_text(offset_, std::min(kPieceBytes, end_ - offset_));
        offset_ += input_.size();
        zlib_.next_in = reinterpret_cast<Bytef*>(input_.data());
        zlib_.avail_in = input_.size();
      }
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      ended_ = status == Z_STREAM_END;
      require_of_variable(status == Z_OK || ended_);
    }
  }

  const File& file_;
  std::endian order_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::uint64_t position_ = 0;
  z_stream zlib_{};
  std::unique_ptr<z_stream, int (*)(z_stream*)> inflating_{nullptr, inflateEnd};
  bool ended_ = false;
  std::string input_;
  std::array<char, kPieceBytes> scratch_;
};

/// One part of an array: its flags, its shape, its name, its numbers or a member.
struct MatPart {
  std::uint64_t type = 0;
  std::uint64_t bytes = 0;
  std::uint64_t end = 0;
};

/// Reads the tag of the part after `last`, in an array that ends at `end`.
MatPart next_mat_part(MatStream& stream, const MatPart& last, std::uint64_t end) {
  stream.skip_to(last.end + -last.end % kMatTagBytes);
  // A part of up to four bytes keeps its length in the upper half of its type.
  const std::uint64_t type = stream.word();
  const std::uint64_t bytes = type > UINT16_MAX ? type >> 16U : stream.word();
  require_of_variable(stream.position() + bytes <= end && (type <= UINT16_MAX || bytes <= 4));
  return {type & UINT16_MAX, bytes, stream.position() + bytes};
}

/// Checks the array that ends at `end`, and all that it holds. Gives false, with nothing checked,
/// for a class that is never read, and for a full array unless `full_too`.
bool check_mat_array(MatStream& stream, std::uint64_t end, bool full_too, int depth) {
  require_of_variable(depth <= kMaxNesting);
  MatPart part{.end = stream.position()};
  const auto next = [&] { return part = next_mat_part(stream, part, end); };
  next();
  const std::uint64_t kind = stream.word() & UINT8_MAX;
  const bool full = kind >= MAT_C_DOUBLE && kind <= MAT_C_UINT64;
  if (full ? !full_too : kind != MAT_C_CELL && kind != MAT_C_STRUCT && kind != MAT_C_SPARSE) {
    return false;
  }
  std::uint64_t count = 1;
  std::uint64_t side = 0;
  for (next(); stream.position() < part.end;) {
    side = stream.word();
    count = std::min<std::uint64_t>(count * side, UINT32_MAX);  // No part is as long as this.
  }
  next();  // The name
  if (kind == MAT_C_SPARSE) {
    next();  // The row of each value
    require_of_variable(next().bytes == 4 * (side + 1));
    next();  // The values
  } else if (full) {
    // MATLAB stores numbers of any class in the smallest type that holds them.
    static constexpr std::array<std::uint64_t, 14> kSizes{0, 1, 1, 2, 2, 4, 4, 4, 0, 8, 0, 0, 8, 8};
    require_of_variable(count == 0 || (next().type < kSizes.size() && part.bytes > 0 &&
                                       part.bytes == count * kSizes[part.type]));
  } else {
    if (kind == MAT_C_STRUCT) {
      next();
      const std::uint64_t name_bytes = stream.word();
      count *= next().bytes / std::max<std::uint64_t>(name_bytes, 1);
    }
    for (; count > 0; --count) {
      if (next().bytes > 0) check_mat_array(stream, part.end, true, depth + 1);
    }
  }
  stream.skip_to(part.end);
  return true;
}

void check_mat_variable(MatStream& stream, bool full_too) {
  const MatPart array = next_mat_part(stream, {}, UINT64_MAX);
  if (array.bytes > 0 && check_mat_array(stream, array.end, full_too, 0)) stream.finish();
}

}  // namespace

MatV5Outline::MatV5Outline(File file) : file_(std::move(file)) {
  constexpr std::uint64_t kHeaderBytes = 128;
  if (file_.read_text(kHeaderBytes - 2, 2) != "IM") order_ = std::endian::big;
  const std::uint64_t version = decode_unsigned(file_.read_text(kHeaderBytes - 4, 2), order_);
  if (version == 0x200) throw Malformed("the MATLAB v7.3 file is truncated or damaged");
  if (version != 0x100) {
    throw Malformed("its header has version {:#06x} of MATLAB's format; save it with -v7 or -v7.3",
                    version);
  }
  for (std::uint64_t offset = kHeaderBytes; offset < file_.size();) {
    if (file_.read_text(offset, kMatTagBytes).starts_with(std::string(4, '\0'))) break;  // Padding
    offsets_.push_back(offset);
    MatStream stream(file_, offset, order_);
    check_mat_variable(stream, false);
    offset = stream.end();
  }
}

void MatV5Outline::check_variable(std::size_t position) const {
  require_of_variable(position < offsets_.size());
  MatStream stream(file_, offsets_[position], order_);
  check_mat_variable(stream, true);
}

}  // namespace rldecon::io
