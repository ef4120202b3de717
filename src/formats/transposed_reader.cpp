#include <algorithm>

#include "src/formats/plane_reader.hpp"

namespace rldecon::io {
namespace {

class TransposedReader final : public PlaneReader {
 public:
  TransposedReader(std::unique_ptr<PlaneReader> source, const std::vector<Index>& shape,
                   const std::vector<std::size_t>& order)
      : source_(std::move(source)), shape_(shape), strides_(shape.size()) {
    for (std::size_t i = order.size(); i-- > 0;) {
      strides_[order[i]] = total_;
      total_ *= shape[order[i]];
    }
    width_ = shape[order.back()];
    plane_size_ = width_ * shape[order[order.size() - 2]];
  }

  void read(Index plane, Window window, const Samples& samples) override {
    const Index start = plane * plane_size_;
    if (start < first_ || start >= first_ + std::ssize(block_)) load_block(plane);
    for (Index y = 0; y < window.height; ++y) {
      const double* row = &block_[start - first_ + (window.top + y) * width_ + window.left];
      samples.part(y * window.width, window.width)
          .convert(reinterpret_cast<const std::byte*>(row), {SampleType::Kind::floating, 64});
    }
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    block_ = std::vector<double>();
    room_ =
        static_cast<Index>(std::min<std::size_t>(limits.bytes / 2 / sizeof(double), kBlockSamples));
    const Index source_plane = shape_.back() * shape_[shape_.size() - 2];
    return sizeof(double) * (std::clamp(room_, plane_size_, total_) + source_plane) +
           source_->limit_buffers(limits.shared_by(2));
  }

 private:
  /// 128 MB of doubles: four planes of a large camera.
  static constexpr Index kBlockSamples = Index{1} << 24;

  void load_block(Index plane) {
    const Index planes = std::max<Index>(1, room_ / plane_size_);
    first_ = plane / planes * planes * plane_size_;
    std::vector<double> block = std::exchange(block_, {});  // A failed read leaves no block.
    block.resize(std::min(planes * plane_size_, total_ - first_));

    const std::size_t y_axis = shape_.size() - 2;
    const Window whole{0, 0, shape_[y_axis], shape_.back()};
    const Index y_stride = strides_[y_axis];
    const Index x_stride = strides_.back();
    const Index reach = (whole.height - 1) * y_stride + (whole.width - 1) * x_stride;
    std::vector<double> source(whole.height * whole.width);
    for (Index index = 0; index < total_ / std::ssize(source); ++index) {
      const Index base = destination_of(index) - first_;
      if (base >= std::ssize(block) || base + reach < 0) continue;
      source_->read(index, whole, std::span(source));
      for (Index y = 0; y < whole.height; ++y) {
        for (Index x = 0; x < whole.width; ++x) {
          const Index place = base + y * y_stride + x * x_stride;
          if (place >= 0 && place < std::ssize(block)) block[place] = source[y * whole.width + x];
        }
      }
    }
    block_ = std::move(block);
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
  Index room_ = kBlockSamples;
  Index total_ = 1;
  Index width_ = 0;
  Index plane_size_ = 0;
  /// The result's samples from `first_` on.
  std::vector<double> block_;
  Index first_ = 0;
};

}  // namespace

std::unique_ptr<PlaneReader> transposed(std::unique_ptr<PlaneReader> source,
                                        const std::vector<Index>& shape,
                                        const std::vector<std::size_t>& order) {
  return std::make_unique<TransposedReader>(std::move(source), shape, order);
}

}  // namespace rldecon::io
