#include "src/formats/plane_reader.hpp"

#include <algorithm>

namespace rldecon::io {
namespace {

class ConcatenatedReader final : public PlaneReader {
 public:
  ConcatenatedReader(std::vector<ReaderOpener> parts, Index planes)
      : parts_(std::move(parts)), planes_(planes) {}

  void read(Index plane, Window window, const Samples& samples) override {
    part_of(plane).read(plane % planes_, window, samples);
  }

  bool is_stored(Index plane, Window window) override {
    return part_of(plane).is_stored(plane % planes_, window);
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    open_.reset();
    limits_ = limits;
    std::size_t most = 0;
    for (const ReaderOpener& open : parts_) most = std::max(most, open()->limit_buffers(limits));
    return most;
  }

 private:
  PlaneReader& part_of(Index plane) {
    if (!open_ || index_ != plane / planes_) {
      open_.reset();
      index_ = plane / planes_;
      open_ = parts_[index_]();
      open_->limit_buffers(limits_);
    }
    return *open_;
  }

  std::vector<ReaderOpener> parts_;
  Index planes_;
  ReadLimits limits_;
  Index index_ = 0;
  std::unique_ptr<PlaneReader> open_;
};

class TransposedReader final : public BlockReader {
 public:
  TransposedReader(std::unique_ptr<PlaneReader> source, const std::vector<Index>& shape,
                   const std::vector<std::size_t>& order, Shape result)
      : BlockReader(result, SampleType::real(64)),
        source_(std::move(source)),
        shape_(shape),
        strides_(shape.size()),
        order_(order) {
    for (std::size_t i = order.size(); i-- > 0;) {
      strides_[order[i]] = total_;
      total_ *= shape[order[i]];
    }
    limit_block(kMostBlockBytes);
  }

  bool is_stored(Index plane, Window window) override {
    // The window is a box in the source.
    const std::size_t y = shape_.size() - 2;
    std::vector<Index> corner(y + 2);
    std::vector<Index> sides(y + 2, 1);
    for (std::size_t i = y; i-- > 0; plane /= shape_[order_[i]])
      corner[order_[i]] = plane % shape_[order_[i]];
    corner[order_[y]] = window.top;
    corner[order_[y + 1]] = window.left;
    sides[order_[y]] = window.height;
    sides[order_[y + 1]] = window.width;
    for (Index i = 0, count = count_planes(std::span(sides).first(y)); i < count; ++i) {
      Index source = 0;
      for (Index axis = 0, rest = i; axis < static_cast<Index>(y); rest /= sides[axis++])
        source = source * shape_[axis] + corner[axis] + rest % sides[axis];
      if (source_->is_stored(source, {corner[y], corner[y + 1], sides[y], sides[y + 1]}))
        return true;
    }
    return false;
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    return limit_block(std::min(limits.bytes / 2, kMostBlockBytes)) +
           sizeof(double) * shape_.back() * shape_[shape_.size() - 2] +
           source_->limit_buffers(limits.shared_by(2));
  }

 private:
  /// Four planes of a large camera, as doubles.
  static constexpr std::size_t kMostBlockBytes = 128 << 20;

  void load(Index first, Index count, std::byte* bytes) override {
    auto* block = reinterpret_cast<double*>(bytes);
    const std::size_t y_axis = shape_.size() - 2;
    const Window whole{0, 0, shape_[y_axis], shape_.back()};
    const Index y_stride = strides_[y_axis];
    const Index x_stride = strides_.back();
    const Index reach = (whole.height - 1) * y_stride + (whole.width - 1) * x_stride;
    std::vector<double> source(whole.height * whole.width);
    for (Index index = 0; index < total_ / std::ssize(source); ++index) {
      const Index base = destination_of(index) - first;
      if (base >= count || base + reach < 0) continue;
      source_->read(index, whole, std::span(source));
      for (Index y = 0; y < whole.height; ++y) {
        for (Index x = 0; x < whole.width; ++x) {
          const Index place = base + y * y_stride + x * x_stride;
          if (place >= 0 && place < count) block[place] = source[y * whole.width + x];
        }
      }
    }
  }

  /// Where the first sample of a source plane goes.
  [[nodiscard]] Index destination_of(Index source_plane) const {
    Index place = 0;
    for (std::size_t axis = shape_.size() - 2; axis-- > 0;) {
      place += source_plane % shape_[axis] * strides_[axis];
      source_plane /= shape_[axis];
    }
    return place;
  }

  std::unique_ptr<PlaneReader> source_;
  std::vector<Index> shape_;
  /// How far a step along each of the source's axes moves in the result.
  std::vector<Index> strides_;
  std::vector<std::size_t> order_;
  Index total_ = 1;
};

}  // namespace

std::unique_ptr<PlaneReader> transposed(std::unique_ptr<PlaneReader> source,
                                        const std::vector<Index>& shape,
                                        const std::vector<std::size_t>& order) {
  Shape result{1, shape[order[order.size() - 2]], shape[order.back()]};
  for (const std::size_t axis : std::span(order).first(order.size() - 2))
    result.depth *= shape[axis];
  return std::make_unique<TransposedReader>(std::move(source), shape, order, result);
}

std::vector<std::string> numbered_images(Index count) {
  std::vector<std::string> names;
  for (Index i = 0; count > 1 && i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

std::unique_ptr<PlaneReader> concatenated(std::vector<ReaderOpener> parts, Index planes) {
  return std::make_unique<ConcatenatedReader>(std::move(parts), planes);
}

void read_raw_window(const File& file, const RawRows& rows, Window window, const Samples& samples) {
  const std::size_t pixel_bytes = rows.type.bytes() * rows.interleaved;
  // Small enough to be converted while it is still in the L2 cache.
  const auto batch = static_cast<Index>(std::max<std::size_t>(1, (256 << 10) / pixel_bytes));
  std::vector<std::byte> buffer;

  const auto read_run = [&](std::uint64_t offset, auto run) {
    const SampleType wanted = SampleType::real(8 * sizeof(run[0]));
    if (rows.type == wanted && rows.order == std::endian::native && rows.interleaved == 1) {
      return file.read(offset, std::as_writable_bytes(run));
    }
    for (Index done = 0; done < std::ssize(run); done += batch) {
      const auto piece = run.subspan(done, std::min(batch, std::ssize(run) - done));
      buffer.resize(piece.size() * pixel_bytes);
      file.read(offset + done * pixel_bytes, buffer);
      Samples(piece).convert(buffer.data() + rows.sample * rows.type.bytes(), rows.type, rows.order,
                             rows.interleaved);
    }
  };

  const Index rows_in_run = window.width == rows.width ? window.height : 1;
  for (Index y = 0; y < window.height; y += rows_in_run) {
    const Index first_pixel = (window.top + y) * rows.width + window.left;
    samples.part(y * window.width, rows_in_run * window.width).visit([&](auto run) {
      read_run(rows.offset + first_pixel * pixel_bytes, run);
    });
  }
}

void read_raw_window(const std::byte* memory, const RawRows& rows, Window window,
                     const Samples& samples) {
  for (Index y = 0; y < window.height; ++y) {
    const Index first =
        ((window.top + y) * rows.width + window.left) * rows.interleaved + rows.sample;
    samples.part(y * window.width, window.width)
        .convert(memory + rows.offset + first * rows.type.bytes(), rows.type, rows.order,
                 rows.interleaved);
  }
}

void BlockReader::read(Index plane, Window window, const Samples& samples) {
  const Index size = shape_.plane_size();
  if (const Index first = plane - plane % block_planes_; first != first_plane_) {
    if (!block_) block_ = allocate_zeroed<std::byte>(block_planes_ * size * type_.bytes());
    first_plane_ = -1;  // A failed read leaves no block.
    load(first * size, std::min(block_planes_, shape_.depth - first) * size, block_.get());
    first_plane_ = first;
  }
  window.top += plane % block_planes_ * shape_.height;
  read_raw_window(block_.get(), {0, shape_.width, type_}, window, samples);
}

std::size_t BlockReader::limit_block(std::size_t bytes) {
  const std::size_t plane_bytes = shape_.plane_size() * type_.bytes();
  block_.reset();
  first_plane_ = -1;
  block_planes_ = std::clamp<Index>(bytes / plane_bytes, 1, shape_.depth);
  return block_planes_ * plane_bytes;
}

}  // namespace rldecon::io
