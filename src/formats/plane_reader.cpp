#include "src/formats/plane_reader.hpp"

#include <algorithm>

namespace rldecon::io {
namespace {

class ConcatenatedReader final : public PlaneReader {
 public:
  ConcatenatedReader(std::vector<ReaderOpener> parts, Index planes)
      : parts_(std::move(parts)), planes_(planes) {}

  void read(Index plane, Window window, const Samples& samples) override {
    if (!open_ || index_ != plane / planes_) {
      open_.reset();
      index_ = plane / planes_;
      open_ = parts_[index_]();
      open_->limit_buffers(limits_);
    }
    open_->read(plane % planes_, window, samples);
  }

  std::size_t limit_buffers(ReadLimits limits) override {
    open_.reset();
    limits_ = limits;
    std::size_t most = 0;
    for (const ReaderOpener& open : parts_) most = std::max(most, open()->limit_buffers(limits));
    return most;
  }

 private:
  std::vector<ReaderOpener> parts_;
  Index planes_;
  ReadLimits limits_;
  Index index_ = 0;
  std::unique_ptr<PlaneReader> open_;
};

}  // namespace

std::unique_ptr<PlaneReader> concatenated(std::vector<ReaderOpener> parts, Index planes) {
  return std::make_unique<ConcatenatedReader>(std::move(parts), planes);
}

void read_raw_window(const File& file, const RawRows& rows, Window window, const Samples& samples) {
  const std::size_t pixel_bytes = rows.type.bytes() * rows.interleaved;
  // Small enough to be converted while it is still in the L2 cache.
  const auto batch = static_cast<Index>(std::max<std::size_t>(1, (256 << 10) / pixel_bytes));
  std::vector<std::byte> buffer;

  const auto read_run = [&](std::uint64_t offset, auto run) {
    const SampleType wanted{SampleType::Kind::floating, 8 * sizeof(run[0])};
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

}  // namespace rldecon::io
