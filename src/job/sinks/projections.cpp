#include <algorithm>

#include "src/formats/write/container.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/sinks/opening.hpp"
#include "src/output/images.hpp"
#include "src/output/state.hpp"

namespace rldecon::job {
namespace {

class ProjectionSink final : public Sink {
 public:
  ProjectionSink(const output::Wanted& wanted, Index channels, Shape image, Monitor& monitor)
      : Sink(output::recording_file(wanted, channels, image, true, monitor)),
        wanted_(output().wanted()),
        image_(image),
        dimensions_{std::ssize(wanted.frames), channels, image} {}

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool /*overlapped*/) const override {
    const std::size_t image = float_bytes(part.plane_size());
    const std::size_t mosaics =
        part == volume ? 0 : dimensions_.channels * float_bytes(image_.size());
    return {image, mosaics + image + io::writer_bytes(dimensions_, wanted_.write, wanted_.path),
            image};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    return io::output_bytes(dimensions_, wanted_.write);
  }

  /// It may be compressed, and a resumed one has taken its room already.
  void check_room() const override {}

  [[nodiscard]] Json describe() const override {
    return describe_as(output::kProjections,
                       io::OutputLayout(wanted_.path, dimensions_, wanted_.write).shape());
  }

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
    for (Index channel = 0;
         channels && record.status == FrameStatus::done && channel < dimensions_.channels;
         ++channel) {
      const Channel& own = (*channels)[channel];
      output_as<output::ImageOutput>().write(
          record.row, channel, {},
          own.whole ? StackView{own.whole.get(), image_} : own.mosaic.view());
    }
    Sink::finish(record);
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

  const output::Wanted& wanted_;
  Shape image_;
  io::Dimensions dimensions_;
  OpenFrames<Channels> open_;
};

}  // namespace

std::unique_ptr<Sink> open_projections(const Work& work, FrameSurvey& survey) {
  const Setup& setup = work.setup;
  const std::string& path = setup.job.projections;
  output::Wanted wanted = wanted_output(setup, survey,
                                        {.path = path,
                                         .own = {{"output", output::kProjections}},
                                         .is_shared = io::zarr::has_store_name(path)});
  wanted.write.flat = true;
  wanted.write.voxel_size.z.reset();
  wanted.write.position.z.reset();
  wanted.write.corner.z = 0;
  const Shape image{1, setup.outline.volume.height, setup.outline.volume.width};
  return std::make_unique<ProjectionSink>(wanted, setup.inputs.spec.channels(), image,
                                          work.monitor);
}

}  // namespace rldecon::job
