#include <algorithm>

#include "src/job/sinks/image_sink.hpp"
#include "src/job/sinks/reduced_output.hpp"

namespace rldecon::job {
namespace {

class ProjectionSink final : public ImageSink {
 public:
  explicit ProjectionSink(Batch& batch)
      : ImageSink(
            batch, batch.job.projections,
            {batch, true, {{"output", kProjections}}, batch.shards_share(batch.job.projections)}),
        image_{1, batch.volume.height, batch.volume.width},
        options_(as_projections(fitted_to(path_, record_.options_for(batch.records.front())))) {
    plan_recording(batch, image_, options_);
  }

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool /*overlapped*/) const override {
    const std::size_t image = float_bytes(part.plane_size());
    const std::size_t mosaics =
        part == volume ? 0 : dimensions_.channels * float_bytes(image_.size());
    return {image, mosaics + image + io::writer_bytes(dimensions_, options_, path_), image};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    return io::output_bytes(dimensions_, options_);
  }

  [[nodiscard]] Json describe() const override { return describe_as(kProjections); }

  Reducer attach(const Part& part) override {
    const auto projection =
        std::make_shared<MaximumProjection>(PlanInternals::device(part.plan), part.box.shape);
    return {[=, this](const FrameRecord& record, const Result& result) -> Delivery {
      if (has(record)) return {};
      return [this, part, image = projection->queue(result.volume, 0, part.box.shape.depth)](
                 FrameRecord& finished) { gather(finished, part, image); };
    }};
  }

  void finish(FrameRecord& record) override {
    const std::optional<Channels> channels = open_.remove(record);
    if (!channels || record.status != FrameStatus::done) return;
    for (Index channel = 0; const Channel& own : *channels) {
      write(*open(record, image_), record, channel++, {},
            own.whole ? StackView{own.whole.get(), image_} : own.mosaic.view());
    }
  }

 private:
  /// One or the other: the device's image as it came, or the tiles' put together.
  struct Channel {
    std::shared_ptr<const float> whole;
    Stack mosaic;
  };
  using Channels = std::vector<Channel>;

  void gather(const FrameRecord& record, const Part& part,
              const std::shared_ptr<const float>& image) {
    std::optional<Channels>& channels = open_.of(record);
    if (!channels) channels.emplace(dimensions_.channels);
    Channel& own = (*channels)[part.channel];
    if (!part.is_tile) {
      own.whole = image;
      return;
    }
    // Tiles need the centered convention, in which no voxel is below the mosaic's first zeros.
    if (own.mosaic.shape() != image_) own.mosaic = Stack(image_);
    const auto [corner, shape] = part.box;
    for (Index y = 0; y < shape.height; ++y) {
      float* row = &own.mosaic.mutable_view()(0, corner.y + y, corner.x);
      std::transform(row, row + shape.width, image.get() + y * shape.width, row,
                     [](float earlier, float now) { return std::max(earlier, now); });
    }
  }

  Shape image_;
  io::WriteOptions options_;
  OpenFrames<Channels> open_;
};

}  // namespace

std::unique_ptr<Sink> open_projections(Batch& batch) {
  return std::make_unique<ProjectionSink>(batch);
}

}  // namespace rldecon::job
