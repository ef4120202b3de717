#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/formats/hdf5/deflated_chunks.hpp"
#include "src/formats/write/parallel_tasks.hpp"

namespace rldecon::io {
namespace {

/// Where chunks span several planes, it reads a block of them at once. Otherwise each chunk would
/// be decompressed again for every plane. HDF5's own cache is of no use unless all of them fit.
class Hdf5ArrayReader final : public PlaneReader {
 public:
  explicit Hdf5ArrayReader(Hdf5Array array)
      : array_(std::move(array)),
        sources_(*array_.file, array_.dataset),
        y_(array_.shape.size() - 2),
        chunk_(array_.shape.size(), 1),
        deflated_(DeflatedChunks::of(array_)) {
    const hdf5::File& file = *array_.file;
    wraps_ = hdf5_sample_type(file, array_.dataset) != array_.type;
    const hdf5::Handle creation = file.own(H5Dget_create_plist(array_.dataset));
    is_virtual_ = H5Pget_layout(creation) == H5D_VIRTUAL;
    if (H5Pget_nfilters(creation) > 0) {
      // A chunk is held as stored, as inflated and as unshuffled.
      decoding_bytes_ = 3 * array_.type.bytes();
    }
    std::copy_n(array_.shape.begin() + y_, 2, chunk_.begin() + y_);
    for (std::size_t axis = 0; axis < array_.chunk.size(); ++axis) {
      decoding_bytes_ *= array_.chunk[axis];
      chunk_[axis] = std::min<hsize_t>(array_.chunk[axis], array_.shape[axis]);
      if (axis < y_) chunk_planes_ *= chunk_[axis];
    }
    if (deflated_) {
      stored_type_ = file.own(H5Dget_type(array_.dataset));
      held_ = hdf5_sample_type(file, array_.dataset).value();
      held_id_ = stored_type_;
    } else if (array_.type.bits <= 16 && array_.type.kind != SampleType::Kind::floating) {
      const bool is_signed = wraps_ || array_.type.kind == SampleType::Kind::signed_integer;
      held_ = SampleType::integer(is_signed, 16);
      held_id_ = is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
    } else if (array_.type.bits <= 32 && array_.type.kind == SampleType::Kind::floating) {
      held_.bits = 32;
      held_id_ = H5T_NATIVE_FLOAT;
    }
  }

  void read(Index plane, Window window, const Samples& samples) override {
    const Box wanted = box_of(plane, window);
    if (place_in_block(wanted) || load_block(wanted)) {
      const RawRows rows{*place_in_block(wanted) * held_.bytes(),
                         static_cast<Index>(block_.count.back()), held_};
      // Less than a megapixel does not pay for starting a thread.
      const Index bands = std::clamp<Index>(window.height * window.width >> 20, 1, threads_);
      ParallelTasks(bands).run(static_cast<int>(bands), [&](Index band, int /*thread*/) {
        const Index top = window.height * band / bands;
        const Index height = window.height * (band + 1) / bands - top;
        read_raw_window(block_samples_.get(), rows, {top, 0, height, window.width},
                        samples.part(top * window.width, height * window.width));
      });
    } else if (!inflate(wanted, 1, [&](Index place, const std::byte* row, Index count) {
                 samples.part(place, count).convert(row, held_);
               })) {
      samples.visit([&](auto span) {
        const hdf5::Lock lock;  // The names of the native types are calls of HDF5.
        read_box(wanted, span.data(), sizeof(span[0]) == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
      });
    }
    samples.visit([&](auto span) {
      if (!wraps_) return;
      const double range = std::ldexp(1.0, array_.type.bits);
      for (auto& sample : span) sample += sample < 0 ? range : 0;
    });
  }

  bool is_stored(Index plane, Window window) override {
    const hdf5::Lock lock;
    if (is_virtual_) {
      // HDF5 does not tell which sources it found, so a blank plane is taken to have none.
      return !is_all_fill(box_of(plane, {0, 0, 1, array_.shape.back()})) ||
             !is_all_fill(box_of(plane, {0, 0, array_.shape[y_], array_.shape.back()}));
    }
    const Box box = box_of(plane, window);
    if (array_.chunk.empty()) return H5Dget_storage_size(array_.dataset) > 0;
    std::vector<hsize_t> corner = box.start;
    for (std::size_t axis = 0; axis < corner.size(); ++axis)
      corner[axis] -= corner[axis] % array_.chunk[axis];
    for (const hsize_t left = corner.back(); corner[y_] < box.start[y_] + box.count[y_];
         corner[y_] += array_.chunk[y_]) {
      for (corner.back() = left; corner.back() < box.start.back() + box.count.back();
           corner.back() += array_.chunk.back()) {
        hsize_t bytes = 0;
        if (H5Dget_chunk_storage_size(array_.dataset, corner.data(), &bytes) >= 0 && bytes > 0)
          return true;
      }
    }
    return false;
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    block_ = {};
    block_samples_.reset();
    limit_ = std::min(limits.bytes, kMostBlockBytes);
    const std::size_t chunks =
        std::min(chunk_rows_in_read(), chunks_along(y_)) * chunks_along(y_ + 1);
    // Where a chunk holds one plane, a reader for each frame does better than threads within one.
    const bool in_parallel = deflated_ && chunk_planes_ > 1;
    threads_ = in_parallel ? static_cast<int>(std::clamp<std::size_t>(limit_ / 8 / decoding_bytes_,
                                                                      1, limits.useful_threads()))
                           : 1;
    return (chunk_planes_ > 1 ? std::min(limit_, slab_bytes()) : 0) + threads_ * decoding_bytes_ +
           (chunks - 1) * kSelectionBytes;
  }

 private:
  using Box = Hyperslab;

  static constexpr std::size_t kMostBlockBytes = 512'000'000;
  /// HDF5 makes two selections of about this size in all for each chunk that a read touches.
  static constexpr std::size_t kSelectionBytes = 8 << 10;

  [[nodiscard]] Box box_of(Index plane, Window window) const {
    Box box{std::vector<hsize_t>(y_), std::vector<hsize_t>(y_, 1)};
    for (std::size_t axis = y_; axis-- > 0; plane /= array_.shape[axis])
      box.start[axis] = plane % array_.shape[axis];
    box.start.insert(box.start.end(), {hsize_t(window.top), hsize_t(window.left)});
    box.count.insert(box.count.end(), {hsize_t(window.height), hsize_t(window.width)});
    return box;
  }

  [[nodiscard]] bool is_all_fill(const Box& box) const {
    float fill = 0;
    H5Pget_fill_value(array_.file->own(H5Dget_create_plist(array_.dataset)), H5T_NATIVE_FLOAT,
                      &fill);
    std::vector<float> samples(box.count[y_] * box.count.back(), fill);
    read_box(box, samples.data(), H5T_NATIVE_FLOAT);
    return std::ranges::count(samples, fill) == std::ssize(samples);
  }

  [[nodiscard]] std::size_t chunk_rows_in_read() const {
    return std::max<std::size_t>(1, 256 / chunks_along(y_ + 1));
  }
  [[nodiscard]] std::size_t chunks_along(std::size_t axis) const {
    return (array_.shape[axis] - 1) / chunk_[axis] + 1;
  }
  /// Of all the planes that a chunk spans.
  [[nodiscard]] std::size_t slab_bytes() const {
    return chunk_planes_ * array_.shape[y_] * array_.shape.back() * held_.bytes();
  }

  /// Nothing unless the block holds all of `box`.
  [[nodiscard]] std::optional<Index> place_in_block(const Box& box) const {
    if (block_.start.empty()) return std::nullopt;
    hsize_t place = 0;
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
      const hsize_t offset = box.start[axis] - block_.start[axis];
      if (box.start[axis] < block_.start[axis] || offset + box.count[axis] > block_.count[axis]) {
        return std::nullopt;
      }
      place = place * block_.count[axis] + offset;
    }
    return place;
  }

  /// Reads `box` and as many of the other planes of its chunks as fit. False if that is none.
  bool load_block(Box box) {
    if (chunk_planes_ == 1) return false;
    // A second window of the same plane would otherwise push the first one out at every plane.
    if (slab_bytes() <= limit_ && std::ranges::equal(std::span(box.start).first(y_), last_plane_)) {
      for (const std::size_t axis : {y_, y_ + 1}) {
        box.start[axis] = 0;
        box.count[axis] = array_.shape[axis];
      }
    }
    last_plane_.assign(box.start.begin(), box.start.begin() + y_);
    std::size_t bytes = box.count[y_] * box.count.back() * held_.bytes();
    if (2 * bytes > limit_) return false;
    for (std::size_t axis = y_; axis-- > 0; bytes *= box.count[axis]) {
      const hsize_t first = box.start[axis] / chunk_[axis] * chunk_[axis];
      const hsize_t end = std::min<hsize_t>(first + chunk_[axis], array_.shape[axis]);
      const hsize_t step = std::min<hsize_t>(chunk_[axis], limit_ / bytes);
      box.start[axis] -= (box.start[axis] - first) % step;
      box.count[axis] = std::min(step, end - box.start[axis]);
    }
    block_ = {};
    if (!block_samples_ || bytes != block_bytes_) {
      block_samples_.reset();
      block_samples_ = allocate_zeroed<std::byte>(bytes);
      block_bytes_ = bytes;
    }
    const auto keep = [&](Index place, const std::byte* row, Index count) {
      std::memcpy(block_samples_.get() + place * held_.bytes(), row, count * held_.bytes());
    };
    if (!inflate(box, threads_, keep)) {
      // Without a fill value, HDF5 leaves what was never written as it finds it.
      std::memset(block_samples_.get(), 0, bytes);
      read_box(box, block_samples_.get(), held_id_);
    }
    block_ = std::move(box);
    return true;
  }

  bool inflate(const Box& box, int threads, const DeflatedChunks::RowUser& use) {
    if (!deflated_ || !deflated_->read(box, threads, use)) return false;
    sources_.require_whole();
    return true;
  }

  /// It goes in bands of a few hundred chunks.
  void read_box(const Box& box, void* data, hid_t type) const {
    const hdf5::Lock lock;
    const hdf5::File& file = *array_.file;
    const hdf5::Handle stored = file.own(H5Dget_space(array_.dataset));
    const hdf5::Handle memory =
        file.own(H5Screate_simple(static_cast<int>(y_ + 2), box.count.data(), nullptr));
    const auto select = [&](hid_t space, const Box& part) {
      file.check(H5Sselect_hyperslab(space, H5S_SELECT_SET, part.start.data(), nullptr,
                                     part.count.data(), nullptr));
    };
    const hsize_t rows = chunk_[y_] * chunk_rows_in_read();
    const hsize_t end = box.start[y_] + box.count[y_];
    for (Box band = box; band.start[y_] < end; band.start[y_] += band.count[y_]) {
      band.count[y_] = std::min(rows - band.start[y_] % chunk_[y_], end - band.start[y_]);
      select(stored, band);
      Box within{std::vector<hsize_t>(y_ + 2), band.count};
      within.start[y_] = band.start[y_] - box.start[y_];
      select(memory, within);
      file.check(H5Dread(array_.dataset, type, memory, stored, H5P_DEFAULT, data));
    }
    sources_.require_whole();
  }

  Hdf5Array array_;
  Hdf5Sources sources_;
  std::size_t y_;
  /// Cut to the array's shape. Without chunks, it is a plane.
  std::vector<hsize_t> chunk_;
  std::optional<DeflatedChunks> deflated_;
  int threads_ = 1;
  std::size_t chunk_planes_ = 1;
  std::size_t decoding_bytes_ = 0;
  /// Whether negative numbers stand for the upper half of an unsigned type.
  bool wraps_ = false;
  bool is_virtual_ = false;
  std::size_t limit_ = kMostBlockBytes;

  /// The block has the smallest of three types that holds every stored number, or with `deflated_`
  /// the stored type itself.
  hdf5::Handle stored_type_;
  SampleType held_ = SampleType::real(64);
  hid_t held_id_ = H5T_NATIVE_DOUBLE;
  Box block_;
  HostMemory<std::byte> block_samples_;
  std::size_t block_bytes_ = 0;
  std::vector<hsize_t> last_plane_;
};

}  // namespace

std::unique_ptr<PlaneReader> read_hdf5_array(Hdf5Array array) {
  return std::make_unique<Hdf5ArrayReader>(std::move(array));
}

}  // namespace rldecon::io
