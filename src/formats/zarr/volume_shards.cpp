#include "src/formats/zarr/volume_shards.hpp"

#include <algorithm>
#include <atomic>

#include "src/base/team.hpp"
#include "src/formats/write/parallel_tasks.hpp"
#include "src/formats/write/sample_store.hpp"

namespace rldecon::io::zarr {
namespace {

/// One thread's.
struct ChunkBuffers {
  std::vector<float> samples;
  std::vector<std::byte> integers;
  std::vector<std::byte> encoded;
};

int useful_threads(Shape planes, int threads) {
  // Less work than this does not pay for starting a thread.
  constexpr Index kLeastSamples = 32 << 10;
  const Index chunks = planes.depth * Level(planes, 0).chunks_in_plane();
  return static_cast<int>(std::clamp<Index>(std::min(planes.size() / kLeastSamples, chunks), 1,
                                            Team(threads).threads()));
}

/// Makes one chunk of a level from plane z. Each pixel is the mean of those that it covers.
void cut_chunk(StackView planes, Index z, const Level& level, Index number,
               std::vector<float>& chunk) {
  const Index top = number / level.columns * level.chunk.height;
  const Index left = number % level.columns * level.chunk.width;
  const Index width = std::min(level.chunk.width, level.shape.width - left);
  const Index factor = level.factor;
  chunk.assign(level.chunk.size(), 0);
  for (Index y = top; y < std::min(top + level.chunk.height, level.shape.height); ++y) {
    float* row = &chunk[(y - top) * level.chunk.width];
    if (factor == 1) {
      std::copy_n(&planes(z, y, left), width, row);
      continue;
    }
    const Index rows = std::min(factor, planes.shape.height - y * factor);
    for (Index x = 0; x < width; ++x) {
      const float* block = &planes(z, y * factor, (left + x) * factor);
      const Index columns = std::min(factor, planes.shape.width - (left + x) * factor);
      double sum = 0;
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j) sum += block[i * planes.shape.width + j];
      }
      row[x] = static_cast<float>(sum / static_cast<double>(rows * columns));
    }
  }
}

}  // namespace

VolumeShards::VolumeShards(const Store& store, const OutputLayout& layout, std::string prefix,
                           int threads)
    : store_(store),
      layout_(layout),
      prefix_(std::move(prefix)),
      threads_(threads),
      gathered_(layout.dimensions.volume.depth) {
  for (const Level& level : levels_of(layout.dimensions.volume)) {
    Shard& shard = shards_.emplace_back(Shard{level});
    shard.file = store_.create(name_of(shard));
    shard.index.resize(level.shape.depth * level.chunks_in_plane());
  }
}

VolumeShards::~VolumeShards() {
  for (const Shard& shard : shards_) store_.remove(name_of(shard));
}

std::size_t VolumeShards::bytes(Shape volume, int threads) {
  // A thread holds a chunk as floats, as integers and encoded, and Blosc takes as much again.
  constexpr std::size_t kBytesASample = 20;
  const Level first(volume, 0);
  std::size_t chunk = 0;
  for (const Level& level : levels_of(volume))
    chunk = std::max<std::size_t>(chunk, level.chunk.size());
  // All levels together have under twice the chunks of the first.
  return useful_threads(volume, threads) * chunk * kBytesASample +
         2 * volume.depth * first.chunks_in_plane() * sizeof(IndexEntry) +
         volume.plane_size() * sizeof(float);
}

std::string VolumeShards::name_of(const Shard& shard) const {
  return prefix_ + std::to_string(shard.level.number);
}

Index VolumeShards::write_box(Point corner, StackView box, double scale) {
  const Shape& volume = layout_.dimensions.volume;
  if (box.shape.plane_size() == volume.plane_size()) return append_planes(corner.z, box, scale);
  if (pieces_.descriptor() < 0) {
    pieces_ = store_.create(prefix_ + "pieces");
    store_.remove(prefix_ + "pieces");
  }
  Index clipped = 0;
  for (Index z = corner.z; z < corner.z + box.shape.depth; ++z) {
    const std::uint64_t start = z * volume.plane_size() * sizeof(float);
    for (Index y = 0; y < box.shape.height; ++y) {
      pieces_.write(start + ((corner.y + y) * volume.width + corner.x) * sizeof(float),
                    std::as_bytes(std::span(&box(z - corner.z, y, 0), box.shape.width)));
    }
    gathered_[z] += box.shape.plane_size();
    if (gathered_[z] < volume.plane_size()) continue;
    Stack plane({1, volume.height, volume.width});
    const auto bytes = std::as_writable_bytes(plane.mutable_view().samples());
    pieces_.read(start, bytes);
    // This only saves space.
    (void)pieces_.punch_hole(start, bytes.size());
    clipped += append_planes(z, plane, scale);
  }
  return clipped;
}

Index VolumeShards::append_planes(Index first_z, StackView planes, double scale) {
  std::vector<std::pair<Shard*, Index>> chunks;
  for (Shard& shard : shards_) {
    for (Index i = 0; i < shard.level.chunks_in_plane(); ++i) chunks.emplace_back(&shard, i);
  }
  const int threads = useful_threads(planes.shape, threads_);
  std::vector<ChunkBuffers> buffers(threads);
  std::atomic<Index> clipped = 0;
  ParallelTasks tasks(planes.shape.depth * std::ssize(chunks));
  tasks.run(threads, [&](Index task, int thread) {
    const Index z = task / std::ssize(chunks);
    Shard& shard = *chunks[task % std::ssize(chunks)].first;
    const Index number = chunks[task % std::ssize(chunks)].second;
    ChunkBuffers& own = buffers[thread];
    cut_chunk(planes, z, shard.level, number, own.samples);
    std::span<const std::byte> stored = std::as_bytes(std::span(own.samples));
    if (layout_.type.kind != SampleType::Kind::floating) {
      own.integers.resize(own.samples.size() * layout_.type.bytes());
      const int count = quantise(own.samples, scale, own.integers.data());
      if (shard.level.number == 0) clipped += count;
      stored = own.integers;
    }
    own.encoded.resize(most_encoded_bytes(stored.size()));
    const std::span encoded(own.encoded.data(),
                            compress(stored, layout_.type.bytes(), own.encoded) + kChecksumBytes);
    set_checksum(encoded);
    IndexEntry& entry = shard.index[(first_z + z) * shard.level.chunks_in_plane() + number];
    tasks.in_order(task, [&] {
      entry = {shard.end, encoded.size()};
      shard.end += encoded.size();
    });
    shard.file.write(entry.offset, encoded);
    shard.file.start_sync(entry.offset, entry.bytes);
  });
  planes_ += planes.shape.depth;
  return clipped;
}

FrameHash VolumeShards::hash_in(const File& shard) {
  if (shard.size() < kHeadBytes) return 0;
  const std::string head = shard.read_text(0, kHeadBytes);
  return head.starts_with(kSignature) ? parse_hashes(head.substr(kSignature.size())).front() : 0;
}

void VolumeShards::commit(Slot slot, FrameHash hash) {
  for (std::size_t level = shards_.size(); level-- > 0;) {
    Shard& shard = shards_[level];
    const std::size_t size = shard.index.size() * sizeof(IndexEntry) + kChecksumBytes;
    shard.index.emplace_back();  // This is room for the checksum.
    const auto index = std::as_writable_bytes(std::span(shard.index)).first(size);
    set_checksum(index);
    shard.file.write(shard.end, index);
    shard.file.write(0, std::string(kSignature) + to_hex({&hash, 1}));
    shard.file.sync();
    store_.move(name_of(shard), shard.level.key_of(layout_, slot));
  }
}

}  // namespace rldecon::io::zarr
