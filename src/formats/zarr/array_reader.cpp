#include <algorithm>
#include <cstring>
#include <map>

#include "src/base/arithmetic.hpp"
#include "src/base/team.hpp"
#include "src/formats/text.hpp"
#include "src/formats/write/parallel_tasks.hpp"
#include "src/formats/zarr/array.hpp"

namespace rldecon::io::zarr {
namespace {

/// Puts a chunk whose axes are stored in another order into C order.
void untranspose(const Array& array, const std::byte* stored, std::byte* ordered) {
  const std::size_t size = array.type.bytes();
  std::vector<std::size_t> strides(array.chunk.size(), size);
  for (std::size_t i = strides.size() - 1; i-- > 0;)
    strides[i] = strides[i + 1] * array.chunk[i + 1];
  const std::size_t fastest = array.axis_order.back();
  const std::byte* end = stored + array.chunk_bytes;
  for (Index run = 0; stored < end; ++run) {
    std::byte* place = ordered;
    Index rest = run;
    for (std::size_t i = strides.size() - 1; i-- > 0;) {
      const std::size_t axis = array.axis_order[i];
      place += rest % array.chunk[axis] * strides[axis];
      rest /= array.chunk[axis];
    }
    for (Index i = 0; i < array.chunk[fastest]; ++i, stored += size) {
      std::memcpy(place + i * strides[fastest], stored, size);
    }
  }
}

/// Decodes only the chunks that a window touches. Of those that span several planes it keeps as
/// many planes as fit, since each would otherwise be decoded again for every one.
class ArrayReader final : public PlaneReader {
 public:
  ArrayReader(Store store, Array array, bool complete)
      : store_(std::move(store)),
        array_(std::move(array)),
        complete_(complete),
        y_(array_.shape.size() - 2),
        plane_bytes_(array_.chunk[y_] * array_.chunk.back() * array_.type.bytes()),
        buffer_bytes_(most_encoded_bytes(array_.chunk_bytes)) {
    limit_buffers({});
  }

  void read(Index plane, Window window, const Samples& samples) override {
    Index layer = 0;  // The plane's place among those of its chunks.
    Index layers = 1;
    for (Index axis = y_, rest = plane; axis-- > 0; rest /= array_.shape[axis]) {
      layer += rest % array_.shape[axis] % array_.chunk[axis] * layers;
      layers *= array_.chunk[axis];
    }
    std::vector<Piece> wanted = pieces_of(plane, window);
    const Index chunks = std::ssize(wanted);
    std::erase_if(wanted, [&](const Piece& piece) {
      const std::byte* stored = find_kept(piece.chunk, layer);
      if (stored != nullptr) copy_out(piece.chunk, stored, window, samples);
      return stored != nullptr;
    });
    if (wanted.empty()) return;

    const Index keep = std::min<Index>(layers, capacity_ / (chunks * plane_bytes_));
    if (kept_bytes_ + wanted.size() * keep * plane_bytes_ > capacity_) forget();
    locate(wanted);
    const auto decode_piece = [&](Index task, int thread) {
      Piece& piece = wanted[task];
      const std::byte* stored = load(piece, buffers_[thread]);
      copy_out(piece.chunk, stored == nullptr ? nullptr : stored + layer * plane_bytes_, window,
               samples);
      if (stored == nullptr || keep < 2) return;
      const Index first = layer / keep * keep;
      piece.layers = {
          first,
          {stored + first * plane_bytes_, stored + std::min(first + keep, layers) * plane_bytes_}};
    };
    // Less than a megabyte does not pay for starting a thread.
    const std::size_t useful = std::min(wanted.size(), wanted.size() * array_.chunk_bytes >> 20U);
    ParallelTasks(std::ssize(wanted))
        .run(static_cast<int>(std::min(useful, buffers_.size())), decode_piece);
    for (Piece& piece : wanted) {
      if (piece.layers.samples.empty()) continue;
      kept_bytes_ += piece.layers.samples.size();
      kept_[piece.chunk] = std::move(piece.layers);
    }
  }

  bool is_stored(Index plane, Window window) override {
    std::vector<Piece> pieces = pieces_of(plane, window);
    locate(pieces);
    return std::ranges::any_of(pieces,
                               [&](const Piece& piece) { return file_of(piece).has_value(); });
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    constexpr std::size_t kMostBytes = 512'000'000;
    // The solver needs the cores more.
    const std::size_t most_threads = std::min(4, Team(limits.threads).threads());
    const std::size_t bytes = std::min(limits.bytes, kMostBytes);
    buffers_.clear();
    buffers_.resize(std::clamp<std::size_t>(bytes / 8 / buffer_bytes_, 1, most_threads));
    forget();
    // Read in order, no chunk is needed again once the slowest axis that chunks span has left it.
    double slab = 0;
    for (std::size_t axis = 0; axis < array_.shape.size(); ++axis) {
      const Index side = array_.chunk[axis];
      slab *= static_cast<double>(divide_rounding_up(array_.shape[axis], side));
      if (slab == 0 && side > 1 && axis < y_) slab = static_cast<double>(array_.chunk_bytes);
    }
    capacity_ = static_cast<std::size_t>(std::min(slab, static_cast<double>(bytes)));
    const auto in_plane = [&](const std::vector<Index>& part) {
      return divide_rounding_up(array_.shape[y_], part[y_]) *
             divide_rounding_up(array_.shape.back(), part.back());
    };
    // A chunk's position and key, as a piece and among those kept.
    constexpr std::size_t kBytesAChunk = 400;
    return capacity_ + 2 * buffers_.size() * buffer_bytes_ + in_plane(array_.chunk) * kBytesAChunk +
           (in_plane(array_.file_shape) + 1) * array_.index_bytes;
  }

 private:
  using Position = std::vector<Index>;
  /// Some consecutive planes of a chunk.
  struct Layers {
    Index first = 0;
    std::vector<std::byte> samples;
  };
  /// A chunk that is to be decoded.
  struct Piece {
    Position chunk;
    std::string key;
    /// Where the chunk lies in its shard.
    std::optional<IndexEntry> entry;
    Layers layers;
  };
  using Buffer = std::unique_ptr<std::byte[]>;

  [[nodiscard]] std::vector<Piece> pieces_of(Index plane, Window window) const {
    Position chunk(y_ + 2);
    for (std::size_t axis = y_; axis-- > 0; plane /= array_.shape[axis])
      chunk[axis] = plane % array_.shape[axis] / array_.chunk[axis];
    std::vector<Piece> pieces;
    const Index height = array_.chunk[y_];
    const Index width = array_.chunk.back();
    for (Index y = window.top / height; y * height < window.top + window.height; ++y) {
      for (Index x = window.left / width; x * width < window.left + window.width; ++x) {
        chunk[y_] = y;
        chunk.back() = x;
        pieces.push_back({chunk});
      }
    }
    return pieces;
  }

  void forget() {
    kept_.clear();
    kept_bytes_ = 0;
  }

  [[nodiscard]] const std::byte* find_kept(const Position& chunk, Index layer) const {
    const auto kept = kept_.find(chunk);
    if (kept == kept_.end() || layer < kept->second.first) return nullptr;
    const std::size_t offset = (layer - kept->second.first) * plane_bytes_;
    return offset < kept->second.samples.size() ? &kept->second.samples[offset] : nullptr;
  }

  [[nodiscard]] std::optional<File> find(const std::string& key) const {
    std::optional<File> file = store_.find(key);
    if (!file && complete_) throw Malformed(excerpt(key) + " is missing; copy the store again");
    return file;
  }

  /// Empty if the shard is absent.
  [[nodiscard]] std::vector<IndexEntry> read_index(const std::string& key) const {
    const std::optional<File> file = find(key);
    if (!file) return {};
    return naming_errors<Malformed>("the shard " + excerpt(key) + " is truncated or damaged", [&] {
      if (file->size() < array_.index_bytes) throw Malformed("it has no room for its index");
      std::vector<IndexEntry> index(array_.index_bytes / sizeof(IndexEntry) + 1);
      const auto bytes = std::as_writable_bytes(std::span(index)).first(array_.index_bytes);
      file->read(array_.index_at_start ? 0 : file->size() - bytes.size(), bytes);
      if (array_.index_has_checksum) decode(Codec::crc32c, bytes, {});
      return index;
    });
  }

  /// Finds each piece's file and its place there, and keeps the indices of just those shards.
  void locate(std::vector<Piece>& pieces) {
    std::map<std::string, std::vector<IndexEntry>> needed;
    std::vector<Index> places;
    for (Piece& piece : pieces) {
      Position file = piece.chunk;
      Index& place = places.emplace_back();
      for (std::size_t axis = 0; axis < file.size(); ++axis) {
        const Index chunks = array_.file_shape[axis] / array_.chunk[axis];
        place = place * chunks + file[axis] % chunks;
        file[axis] /= chunks;
      }
      piece.key = array_.file_key(file);
      needed.insert(indices_.extract(piece.key));
    }
    indices_ = std::move(needed);
    for (std::size_t i = 0; array_.index_bytes > 0 && i < pieces.size(); ++i) {
      const std::string& key = pieces[i].key;
      if (!indices_.contains(key)) indices_.emplace(key, read_index(key));
      pieces[i].entry = indices_[key].empty() ? IndexEntry{} : indices_[key][places[i]];
    }
  }

  /// Nothing if the chunk is not stored.
  [[nodiscard]] std::optional<File> file_of(const Piece& piece) const {
    if (piece.entry && (piece.entry->offset & piece.entry->bytes) == IndexEntry::kAbsent)
      return std::nullopt;
    return find(piece.key);
  }

  /// The chunk's samples in C order, within `buffer`, or null if it is not stored.
  const std::byte* load(const Piece& piece, Buffer& buffer) const {
    const std::optional<File> file = file_of(piece);
    if (!file) return nullptr;
    if (!buffer) buffer = std::make_unique_for_overwrite<std::byte[]>(2 * buffer_bytes_);
    const auto other_half = [&](std::span<std::byte> used) {
      return std::span(&buffer[used.data() == buffer.get() ? buffer_bytes_ : 0], buffer_bytes_);
    };
    const char* what = piece.entry ? "a chunk in the shard " : "the chunk ";
    return naming_errors<Malformed>(what + excerpt(piece.key) + " is truncated or damaged", [&] {
      const std::uint64_t size = file->size();
      const auto [offset, count] = piece.entry.value_or(IndexEntry{0, size});
      if (offset > size || count > size - offset) throw Malformed("it lies past the file's end");
      if (count > buffer_bytes_) throw Malformed("it is too long");
      std::span<std::byte> bytes(buffer.get(), count);
      file->read(offset, bytes);
      for (std::size_t i = array_.codecs.size(); i-- > 0;) {
        bytes = decode(array_.codecs[i], bytes, other_half(bytes));
      }
      if (bytes.size() != array_.chunk_bytes) {
        throw Malformed("it holds {} bytes, not {}", bytes.size(), array_.chunk_bytes);
      }
      if (std::ranges::is_sorted(array_.axis_order)) return bytes.data();
      untranspose(array_, bytes.data(), other_half(bytes).data());
      return other_half(bytes).data();
    });
  }

  /// Gives `samples` what the window has of one plane of a chunk, which is null if not stored.
  void copy_out(const Position& chunk, const std::byte* plane, Window window,
                const Samples& samples) const {
    const Index width = array_.chunk.back();
    const Index top = chunk[y_] * array_.chunk[y_];
    const Index left = chunk.back() * width;
    const Index first = std::max(left, window.left);
    const Index count = std::min(left + width, window.left + window.width) - first;
    const Index bottom = std::min(top + array_.chunk[y_], window.top + window.height);
    for (Index y = std::max(top, window.top); y < bottom; ++y) {
      const Samples row =
          samples.part((y - window.top) * window.width + first - window.left, count);
      if (plane == nullptr) {
        row.visit([&](auto span) { std::ranges::fill(span, array_.fill_value); });
      } else {
        row.convert(plane + ((y - top) * width + first - left) * array_.type.bytes(), array_.type,
                    array_.order);
      }
    }
  }

  Store store_;
  Array array_;
  bool complete_;
  std::size_t y_;
  /// Of one plane of a chunk.
  std::size_t plane_bytes_;
  std::size_t buffer_bytes_;
  /// For each thread, two halves of buffer_bytes_, from one of which a codec decodes to the other.
  std::vector<Buffer> buffers_;
  std::map<std::string, std::vector<IndexEntry>> indices_;
  std::map<Position, Layers> kept_;
  std::size_t kept_bytes_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace

std::unique_ptr<PlaneReader> read_array(Store store, Array array, bool complete) {
  return std::make_unique<ArrayReader>(std::move(store), std::move(array), complete);
}

}  // namespace rldecon::io::zarr
