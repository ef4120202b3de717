#include "src/formats/plane_reader.hpp"

#include <algorithm>

#include "src/formats/limits.hpp"
#include "src/formats/text.hpp"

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

Samples Samples::part(Index first, Index count) const {
  return visit([&](auto samples) { return Samples(samples.subspan(first, count)); });
}

void Samples::convert(const std::byte* stored, SampleType type, std::endian order,
                      std::size_t stride) const {
  visit([&](auto samples) { convert_samples(stored, type, order, stride, samples); });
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
      convert_samples(buffer.data() + rows.sample * rows.type.bytes(), rows.type, rows.order,
                      rows.interleaved, piece);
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

std::vector<Axis> label_axes(const std::vector<Index>& shape, std::string_view labels) {
  if (shape.size() < 2 || shape.size() > kMaxAxes) {
    throw Malformed("the array has " + std::to_string(shape.size()) + " axes; an image has 2 to " +
                    std::to_string(kMaxAxes));
  }
  const std::size_t outer = shape.size() - 2;
  check_plane_size(shape[outer], shape[outer + 1]);
  count_planes(std::span(shape).first(outer));

  const std::string letters = upper_case(labels);
  const bool fits = letters.size() == shape.size() && letters.ends_with("YX") &&
                    letters.find_first_not_of("TCZSRIQ") == outer;
  const std::string names = fits ? letters : std::string(outer, 'Q') + "YX";
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < shape.size(); ++i) axes.push_back({names[i], shape[i]});
  return axes;
}

}  // namespace rldecon::io
