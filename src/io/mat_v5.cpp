#include "src/io/mat_v5.hpp"

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "src/io/limits.hpp"
#include "src/io/sample_type.hpp"

namespace rldecon::io {
namespace {

/// Every element starts with a tag: its type and its length.
constexpr std::uint64_t kMatTagBytes = 8;
/// Enough for a variable's flags, shape and name.
constexpr std::uint64_t kMatStartBytes = 1024;

[[noreturn]] void refuse_mat_variable() {
  throw Malformed("the MATLAB file is damaged: a variable does not hold what its header claims");
}

/// Inflates a zlib stream to its checksum, and calls `take` with each piece.
template <class Take>
void inflate_range(const File& file, std::uint64_t offset, std::uint64_t end, const Take& take) {
  constexpr std::uint64_t kPieceBytes = 256 << 10;
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string input;
  std::string output(kPieceBytes, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      input = file.read_text(offset, std::min(kPieceBytes, end - offset));
      offset += input.size();
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = input.size();
    }
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = output.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) refuse_mat_variable();
    take(std::string_view(output).substr(0, output.size() - stream.avail_out));
  }
}

}  // namespace

MatV5Outline::MatV5Outline(const std::filesystem::path& path) : file_(File::open(path)) {
  constexpr std::uint64_t kHeaderBytes = 128;
  if (file_.read_text(kHeaderBytes - 2, 2) != "IM") order_ = std::endian::big;
  for (std::uint64_t offset = kHeaderBytes; offset < file_.size();
       offset += elements_.back().bytes) {
    const std::string tag = file_.read_text(offset, kMatTagBytes);
    if (word(tag, 0) == 0) break;  // Padding
    elements_.push_back({offset, kMatTagBytes + word(tag, 4), word(tag, 0) == MAT_T_COMPRESSED});
    file_.require(offset, elements_.back().bytes);
  }
}

void MatV5Outline::check_variable(std::size_t position, std::uint64_t count) const {
  if (position >= elements_.size()) refuse_mat_variable();
  const Element& element = elements_[position];
  if (!element.compressed) {
    const std::string start =
        file_.read_text(element.offset, std::min(element.bytes, kMatStartBytes));
    if (end_of_numbers(start, count) > element.bytes) refuse_mat_variable();
    return;
  }
  std::uint64_t needed = 0;
  std::uint64_t inflated = 0;
  inflate_range(file_, element.offset + kMatTagBytes, element.offset + element.bytes,
                [&](std::string_view piece) {
                  if (inflated == 0) needed = end_of_numbers(piece, count);
                  inflated += piece.size();
                });
  if (needed > inflated) refuse_mat_variable();
}

std::uint64_t MatV5Outline::word(std::string_view bytes, std::size_t offset) const {
  if (offset + 4 > bytes.size()) refuse_mat_variable();
  double value = 0;
  convert_samples(reinterpret_cast<const std::byte*>(&bytes[offset]),
                  {SampleType::Kind::unsigned_integer, 32}, order_, 1, std::span(&value, 1));
  return static_cast<std::uint64_t>(value);
}

std::uint64_t MatV5Outline::end_of_numbers(std::string_view start, std::uint64_t count) const {
  // The numbers are the fourth part, after the flags, the shape and the name.
  std::uint64_t offset = kMatTagBytes;
  for (int part = 1;; ++part) {
    // A part of up to four bytes keeps its length in the upper half of its type.
    const std::uint64_t type = word(start, offset);
    const bool small = type > UINT16_MAX;
    const std::uint64_t bytes = small ? type >> 16U : word(start, offset + 4);
    offset += (small ? 4 : kMatTagBytes) + bytes;
    if (part == 4) {
      // MATLAB stores numbers of any class in the smallest type that holds them.
      const std::uint64_t stored_type = type & UINT16_MAX;
      if (stored_type > MAT_T_UINT64 || bytes == 0 ||
          bytes != count * Mat_SizeOf(static_cast<matio_types>(stored_type)))
        refuse_mat_variable();
      return offset;
    }
    offset += -offset % kMatTagBytes;
  }
}

}  // namespace rldecon::io
