#include "src/io/write/sample_store.hpp"

#include <libdeflate.h>
#include <omp.h>

#include <algorithm>
#include <new>

namespace rldecon::io {
namespace {

/// Rounds to the nearest integer, and returns how many samples were out of range.
Index quantise(std::span<const float> samples, double scale, std::uint16_t* stored) {
  constexpr double kTop = UINT16_MAX;
  Index clipped = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double value = samples[i] * scale + 0.5;
    // Written so that NaN is clipped to 0.
    const double floored = value >= 0 ? value : 0;
    clipped += static_cast<Index>(!(value >= 0)) + static_cast<Index>(value >= kTop + 1);
    stored[i] = static_cast<std::uint16_t>(floored < kTop ? floored : kTop);
  }
  return clipped;
}

/// A zlib stream of `bytes`, padded with zeros to `length`. Empty if memory ran out.
std::vector<std::byte> deflate_strip(std::span<const std::byte> bytes,
                                     std::size_t length) noexcept {
  // Higher levels take several times as long, and gain little on noisy data.
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) return {};
  try {
    std::vector<std::byte> padded;
    if (length > bytes.size()) {
      padded.resize(length);
      std::ranges::copy(bytes, padded.begin());
      bytes = padded;
    }
    std::vector<std::byte> stream(libdeflate_zlib_compress_bound(compressor.get(), length));
    stream.resize(libdeflate_zlib_compress(compressor.get(), bytes.data(), length, stream.data(),
                                           stream.size()));
    return stream;
  } catch (const std::bad_alloc&) {
    return {};
  }
}

}  // namespace

SampleStore::SampleStore(const OutputLayout& layout, const File& file, std::filesystem::path target,
                         std::uint64_t start, std::uint64_t end, int threads)
    : layout_(layout),
      file_(file),
      target_(std::move(target)),
      start_(start),
      end_(layout.compressed ? std::max(start, end) : start + layout.data_bytes()),
      threads_(threads > 0 ? threads : omp_get_max_threads()) {}

Index SampleStore::write_box(Slot slot, Point corner, StackView box, double scale) {
  Progress& progress = unfinished_[layout_.volume_index(slot)];
  if (layout_.compressed)
    progress.strips.resize(layout_.dimensions.volume.depth * layout_.strips_in_plane());
  Index clipped = 0;
  for (Index i = 0; i < box.shape.depth; ++i) {
    const Index z = corner.z + i;
    const std::span<const std::byte> rows = encode(box.plane(i), scale, clipped);
    if (!layout_.compressed) {
      write_rows(file_, plane_offset(slot, z), corner, box.shape.width, rows);
    } else if (rows.size() == layout_.plane_bytes()) {
      append_plane(progress, z, rows);
    } else {
      if (!progress.pieces) progress.pieces = std::make_unique<AtomicFile>(target_, true);
      write_rows(progress.pieces->file(), z * layout_.plane_bytes(), corner, box.shape.width, rows);
    }
  }
  progress.samples += box.shape.size();
  return clipped;
}

bool SampleStore::is_covered(Slot slot) const {
  const auto progress = unfinished_.find(layout_.volume_index(slot));
  return progress != unfinished_.end() &&
         progress->second.samples >= layout_.dimensions.volume.size();
}

void SampleStore::abandon(Slot slot) { unfinished_.erase(layout_.volume_index(slot)); }

void SampleStore::fill(Slot slot, float value) {
  abandon(slot);
  const Shape& shape = layout_.dimensions.volume;
  Stack plane(Shape{1, shape.height, shape.width});
  if (value != 0) std::ranges::fill(plane.mutable_view().samples(), value);
  for (Index z = 0; z < shape.depth; ++z) {
    if (value == 0 && !layout_.compressed &&
        file_.punch_hole(plane_offset(slot, z), layout_.plane_bytes())) {
      unfinished_[layout_.volume_index(slot)].samples += shape.plane_size();
    } else {
      write_box(slot, {z, 0, 0}, plane, 1);
    }
  }
}

std::uint64_t SampleStore::plane_offset(Slot slot, Index z) const {
  return start_ + layout_.plane_position(slot, z) * layout_.plane_bytes();
}

std::uint64_t SampleStore::finish(Slot slot) {
  Progress progress = std::move(unfinished_.at(layout_.volume_index(slot)));
  abandon(slot);
  if (!layout_.compressed) return end_;
  for (Index z = 0; progress.pieces && z < layout_.dimensions.volume.depth; ++z) {
    if (progress.strips[z * layout_.strips_in_plane()].bytes > 0) continue;
    progress.pieces->file().read(z * layout_.plane_bytes(), staging());
    append_plane(progress, z, staging());
  }
  const std::span<const std::byte> table = std::as_bytes(std::span(progress.strips));
  file_.write(end_, table);
  end_ += table.size();
  return end_;
}

std::vector<ByteRange> SampleStore::strips(Slot slot, std::uint64_t end_offset) const {
  std::vector<ByteRange> strips(layout_.dimensions.volume.depth * layout_.strips_in_plane());
  if (layout_.compressed) {
    const std::span<std::byte> table = std::as_writable_bytes(std::span(strips));
    file_.read(end_offset - table.size(), table);
  } else {
    for (Index z = 0; z < std::ssize(strips); ++z) {
      strips[z] = {plane_offset(slot, z), layout_.plane_bytes()};
    }
  }
  return strips;
}

std::span<const std::byte> SampleStore::encode(std::span<const float> samples, double scale,
                                               Index& clipped) {
  if (layout_.type.kind == SampleType::Kind::floating) return std::as_bytes(samples);
  clipped += quantise(samples, scale, reinterpret_cast<std::uint16_t*>(staging().data()));
  return staging().first(samples.size() * sizeof(std::uint16_t));
}

void SampleStore::write_rows(const File& file, std::uint64_t plane_start, Point corner, Index width,
                             std::span<const std::byte> rows) const {
  const std::uint64_t offset =
      plane_start + corner.y * layout_.row_bytes() + corner.x * layout_.type.bytes();
  if (width == layout_.dimensions.volume.width) return file.write_through(offset, rows);
  const std::size_t run = width * layout_.type.bytes();
  for (std::size_t y = 0; y < rows.size() / run; ++y)
    file.write(offset + y * layout_.row_bytes(), rows.subspan(y * run, run));
}

void SampleStore::append_plane(Progress& progress, Index z, std::span<const std::byte> plane) {
  const Index count = layout_.strips_in_plane();
  const std::size_t strip_bytes = layout_.strip_height * layout_.row_bytes();
  std::vector<std::vector<std::byte>> streams(count);
#pragma omp parallel for schedule(dynamic) num_threads(threads_) if (count > 1)
  for (Index i = 0; i < count; ++i) {
    const auto rows =
        plane.subspan(i * strip_bytes, std::min(strip_bytes, plane.size() - i * strip_bytes));
    // TIFF's last strip is short, but HDF5's chunks are all whole.
    streams[i] =
        deflate_strip(rows, layout_.format == OutputFormat::hdf5 ? strip_bytes : rows.size());
  }
  for (Index i = 0; i < count; ++i) {
    if (streams[i].empty()) throw std::bad_alloc();
    file_.write(end_, streams[i]);
    progress.strips[z * count + i] = {end_, streams[i].size()};
    end_ += streams[i].size();
  }
}

std::span<std::byte> SampleStore::staging() {
  if (!staging_) staging_ = allocate_zeroed<std::byte>(layout_.plane_bytes());
  return {staging_.get(), layout_.plane_bytes()};
}

}  // namespace rldecon::io
