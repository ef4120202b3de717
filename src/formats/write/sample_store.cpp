#include "src/formats/write/sample_store.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <new>

#include "src/base/team.hpp"
#include "src/formats/hash.hpp"
#include "src/formats/write/parallel_tasks.hpp"

namespace rldecon::io {
namespace {

constexpr Index kPageBytes = DirectWriter::kAlignment;

bool has_large_planes(const OutputLayout& layout) {
  return layout.plane_bytes() >= DirectWriter::kLeastBytes;
}

/// How much a thread converts and writes at a time, at most.
Index piece_bytes(const OutputLayout& layout) {
  // Larger writes are no faster, and smaller ones take more of the processor's time.
  constexpr Index kLargePiece = 2 << 20;
  if (!layout.compressed && has_large_planes(layout)) return kLargePiece;
  return layout.strip_height * layout.row_bytes();
}

/// How many of `threads` a box of this shape can keep busy.
int useful_threads(const OutputLayout& layout, Shape box, int threads) {
  // Less work than this does not pay for starting a thread.
  const Index least_share = layout.compressed ? 64 << 10 : 1 << 20;
  const Index plane_bytes = box.plane_size() * static_cast<Index>(layout.type.bytes());
  const Index pieces = box.depth * divide_rounding_up(plane_bytes, piece_bytes(layout));
  // A tile is written row by row, and file systems take such writes one at a time.
  if (box.width < layout.dimensions.volume.width) return 1;
  return static_cast<int>(std::clamp<Index>(std::min(box.depth * plane_bytes / least_share, pieces),
                                            1, Team(threads).threads()));
}

std::size_t stream_bytes(const OutputLayout& layout) {
  return layout.compressed ? libdeflate_zlib_compress_bound(nullptr, piece_bytes(layout)) : 0;
}

}  // namespace

int quantise(std::span<const float> samples, double scale, std::byte* stored) {
  // Rounding and narrowing are separate loops over a block, as only then do both vectorise well.
  constexpr std::size_t kBlock = 1024;
  constexpr double kAboveTop = 1 << 16;
  std::array<int, kBlock> wholes;
  int clipped = 0;
  for (std::size_t first = 0; first < samples.size(); first += kBlock) {
    const std::size_t count = std::min(kBlock, samples.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      const double value = samples[first + i] * scale + 0.5;
      // Written so that NaN counts as too low.
      const double floored = value >= 0 ? value : -1;
      wholes[i] = static_cast<int>(floored < kAboveTop ? floored : kAboveTop);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const int excess = wholes[i] >> 16;  // -1 below the range, 1 above it, and otherwise 0.
      const auto kept = static_cast<std::uint16_t>(wholes[i] - excess);
      clipped += excess & 1;
      std::memcpy(stored + (first + i) * sizeof(kept), &kept, sizeof(kept));
    }
  }
  return clipped;
}

/// One thread's. They are not initialised, so a part that is never needed takes no memory.
struct SampleStore::Buffers {
  explicit Buffers(const OutputLayout& layout)
      : memory(std::make_unique_for_overwrite<std::byte[]>(bytes(layout))),
        room(memory.get() + -reinterpret_cast<std::uintptr_t>(memory.get()) % kPageBytes),
        stream(room + piece_bytes(layout), stream_bytes(layout)),
        // Higher levels take several times as long, and gain little on noisy data.
        compressor(layout.compressed ? libdeflate_alloc_compressor(1) : nullptr,
                   libdeflate_free_compressor) {
    if (layout.compressed && !compressor) throw std::bad_alloc();
  }

  static std::size_t bytes(const OutputLayout& layout) {
    return kPageBytes + piece_bytes(layout) + stream_bytes(layout);
  }

  std::unique_ptr<std::byte[]> memory;
  /// For one piece, aligned to a page.
  std::byte* room;
  std::span<std::byte> stream;
  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor;
};

SampleStore::SampleStore(const OutputLayout& layout, const File& file, std::filesystem::path target,
                         std::uint64_t start, std::uint64_t end, int threads)
    : layout_(layout),
      file_(file),
      target_(std::move(target)),
      start_(start),
      end_(layout.compressed ? std::max(start, end) : start + layout.data_bytes()),
      threads_(threads) {
  if (!layout.compressed && has_large_planes(layout)) direct_.emplace(file);
}

SampleStore::~SampleStore() = default;

std::size_t SampleStore::buffer_bytes(const OutputLayout& layout, int threads) {
  // libdeflate does not tell its size, which is about 200 kB at level 1.
  const std::size_t compressor = layout.compressed ? 256 << 10 : 0;
  return useful_threads(layout, layout.dimensions.volume, threads) *
         (Buffers::bytes(layout) + compressor);
}

Index SampleStore::write_box(Slot slot, Point corner, StackView box, double scale) {
  std::atomic<Index> clipped = 0;
  store(slot, {corner, box.shape},
        [&](Index first, std::span<std::byte> room) -> std::span<const std::byte> {
          const auto samples = box.samples().subspan(first, room.size() / layout_.type.bytes());
          if (layout_.type.kind == SampleType::Kind::floating) return std::as_bytes(samples);
          clipped += quantise(samples, scale, room.data());
          return room;
        });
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
  const std::size_t size = layout_.type.bytes();
  auto sample = std::bit_cast<std::array<std::byte, sizeof(float)>>(value);
  if (layout_.type.kind != SampleType::Kind::floating) quantise({&value, 1}, 1, sample.data());
  const auto repeat_sample = [&](Index /*first*/, std::span<std::byte> room) {
    for (std::size_t i = 0; i < room.size(); ++i) room[i] = sample[i & (size - 1)];
    return room;
  };
  for (Index z = 0; z < shape.depth; ++z) {
    if (value == 0 && !layout_.compressed &&
        file_.punch_hole(plane_offset(slot, z), layout_.plane_bytes())) {
      unfinished_[layout_.volume_index(slot)].samples += shape.plane_size();
    } else {
      store(slot, {{z, 0, 0}, {1, shape.height, shape.width}}, repeat_sample);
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
  const Shape& shape = layout_.dimensions.volume;
  for (Index z = 0; progress.pieces && z < shape.depth; ++z) {
    if (progress.strips[z * layout_.strips_in_plane()].bytes > 0) continue;
    append_planes(progress, {{z, 0, 0}, {1, shape.height, shape.width}},
                  [&](Index first, std::span<std::byte> room) {
                    progress.pieces->file().read(
                        z * layout_.plane_bytes() + first * layout_.type.bytes(), room);
                    return room;
                  });
  }
  const std::span<const std::byte> table = std::as_bytes(std::span(progress.strips));
  file_.write(end_, table);
  note_write(end_, table);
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

void SampleStore::store(Slot slot, const Box& box, const Encoder& encode) {
  const Shape& volume = layout_.dimensions.volume;
  Progress& progress = unfinished_[layout_.volume_index(slot)];
  if (box.shape.plane_size() < volume.plane_size()) hashes_writes_ = false;
  if (layout_.compressed) progress.strips.resize(volume.depth * layout_.strips_in_plane());
  if (!layout_.compressed) {
    const auto plane_start = [&](Index z) { return plane_offset(slot, z); };
    write_in_place(file_, plane_start, box, encode);
  } else if (box.shape.plane_size() == volume.plane_size()) {
    append_planes(progress, box, encode);
  } else {
    if (!progress.pieces) progress.pieces = std::make_unique<AtomicFile>(target_, true);
    const auto plane_start = [&](Index z) { return z * layout_.plane_bytes(); };
    write_in_place(progress.pieces->file(), plane_start, box, encode);
  }
  progress.samples += box.shape.size();
}

void SampleStore::write_in_place(const File& file,
                                 const std::function<std::uint64_t(Index)>& plane_start,
                                 const Box& box, const Encoder& encode) {
  // A run is contiguous in the file: the box's part of a plane, or one row of a narrower box.
  const auto size = static_cast<Index>(layout_.type.bytes());
  const Index rows_in_run =
      box.shape.width == layout_.dimensions.volume.width ? box.shape.height : 1;
  const Index runs = box.shape.depth * box.shape.height / rows_in_run;
  const Index run_bytes = rows_in_run * box.shape.width * size;
  const auto run_offset = [&](Index run) {
    const Index row = run * rows_in_run;
    return plane_start(box.corner.z + row / box.shape.height) +
           (box.corner.y + row % box.shape.height) * layout_.row_bytes() + box.corner.x * size;
  };
  const bool direct = direct_ && run_bytes >= Index{DirectWriter::kLeastBytes};
  for (Index run = 0; direct && run < runs; ++run) direct_->reserve(run_offset(run), run_bytes);

  // Direct writes are cut at the file's page boundaries, which may take one piece more.
  const Index piece = piece_bytes(layout_);
  const Index pieces = divide_rounding_up(run_bytes + (direct ? kPageBytes : 0), piece);
  ParallelTasks(runs * pieces).run(prepare_threads(box), [&](Index task, int thread) {
    const Index run = task / pieces;
    const std::uint64_t offset = run_offset(run);
    const Index cut =
        task % pieces * piece - (direct ? static_cast<Index>(offset % kPageBytes) : 0);
    const Index begin = std::max<Index>(cut, 0);
    const Index end = std::min(cut + piece, run_bytes);
    if (begin >= end) return;
    const std::span<std::byte> room(buffers_[thread].room + (begin - cut), end - begin);
    std::span<const std::byte> bytes = encode((run * run_bytes + begin) / size, room);
    note_write(offset + begin, bytes);
    if (!direct) return file.write(offset + begin, bytes);
    if ((reinterpret_cast<std::uintptr_t>(bytes.data()) - offset - begin) % kPageBytes != 0) {
      std::ranges::copy(bytes, room.begin());
      bytes = room;
    }
    direct_->write(offset + begin, bytes);
  });
}

void SampleStore::append_planes(Progress& progress, const Box& box, const Encoder& encode) {
  const Index in_plane = layout_.strips_in_plane();
  const Index piece = piece_bytes(layout_);
  const auto plane_bytes = static_cast<Index>(layout_.plane_bytes());
  const bool hdf5 = layout_.format == OutputFormat::hdf5;
  // The store takes these over only once all are written.
  std::vector<ByteRange> strips(box.shape.depth * in_plane);
  std::uint64_t end = end_;
  ParallelTasks tasks(std::ssize(strips));
  tasks.run(prepare_threads(box), [&](Index task, int thread) {
    const Buffers& buffers = buffers_[thread];
    const Index begin = task % in_plane * piece;
    const std::span<std::byte> room(buffers.room, piece);
    std::span<const std::byte> rows =
        encode((task / in_plane * plane_bytes + begin) / static_cast<Index>(layout_.type.bytes()),
               room.first(std::min(piece, plane_bytes - begin)));
    // TIFF's last strip is short, but HDF5's chunks are all whole.
    if (hdf5 && rows.size() < room.size()) {
      std::memmove(room.data(), rows.data(), rows.size());
      std::ranges::fill(room.subspan(rows.size()), std::byte{});
      rows = room;
    }
    const std::size_t length =
        libdeflate_zlib_compress(buffers.compressor.get(), rows.data(), rows.size(),
                                 buffers.stream.data(), buffers.stream.size());
    tasks.in_order(task, [&] { strips[task] = {std::exchange(end, end + length), length}; });
    file_.write(strips[task].offset, buffers.stream.first(length));
    note_write(strips[task].offset, buffers.stream.first(length));
    // The disk works on each plane while the next is compressed. HDF5's strips are copied to
    // another file at the end, so they may never need the disk.
    if (!hdf5 && has_large_planes(layout_) && (task + 1) % in_plane == 0) {
      const std::uint64_t first = strips[task + 1 - in_plane].offset;
      file_.start_sync(first, strips[task].offset + length - first);
    }
  });
  std::ranges::copy(strips, progress.strips.begin() + box.corner.z * in_plane);
  end_ = end;
}

void SampleStore::note_write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (!hashes_writes_) return;
  const HashedRange write{{offset, bytes.size()}, hash64(bytes)};
  const std::scoped_lock lock(writes_turn_);
  writes_.push_back(write);
}

int SampleStore::prepare_threads(const Box& box) {
  const int threads = useful_threads(layout_, box.shape, threads_);
  while (std::ssize(buffers_) < threads) buffers_.emplace_back(layout_);
  return threads;
}

}  // namespace rldecon::io
