#include <algorithm>

#include "src/formats/atomic_file.hpp"
#include "src/job/sinks/image_sink.hpp"

namespace rldecon::job {
namespace {

/// What storing a volume as integers does to it, in stored units.
struct Rounding {
  double light = 0;
  /// Of the voxels that become 0.
  double lost_light = 0;
  double squares = 0;
  double squared_errors = 0;

  void add(StackView box, double scale) {
    for (const float voxel : box.samples()) {
      const double value = std::clamp(voxel * scale, 0.0, double{UINT16_MAX});
      const double error =
          value - static_cast<int>(value + 0.5);  // NOLINT(bugprone-incorrect-roundings)
      light += value;
      lost_light += value < 0.5 ? value : 0;
      squares += value * value;
      squared_errors += error * error;
    }
  }

  /// A few bright beads hide the error of all the rest, so the light that is lost counts too.
  [[nodiscard]] bool is_coarse() const {
    constexpr double kLargestError = 0.05;
    constexpr double kMostLightLost = 0.25;
    return squared_errors > kLargestError * kLargestError * squares ||
           lost_light > kMostLightLost * light;
  }
};

class VolumeSink final : public ImageSink {
 public:
  explicit VolumeSink(Batch& batch)
      : ImageSink(batch, batch.job.output,
                  {batch, !batch.writes_file_a_frame(), {}, batch.shards_share(batch.job.output)}) {
    if (!batch.writes_folder()) {
      if (!batch.job.format.empty()) {
        throw InputError(
            "--format is for -o DIR/; a single output takes the format of its extension");
      }
      try {
        (void)io::output_format(path_);
      } catch (const InputError& error) {
        throw InputError(error.what() + std::string("\nFor a folder, end the name with '/'."));
      }
      for (FrameRecord& record : batch.records) record.output = batch.job.output;
    }
    if (batch.writes_file_a_frame()) {
      plan_files(batch);
    } else {
      plan_recording(batch, batch.volume, record_.options_for(batch.records.front()));
    }
  }

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool overlapped) const override {
    const std::size_t plane = float_bytes(part.plane_size());
    return {part == volume ? 0 : plane,
            io::writer_bytes({dimensions_.frames, dimensions_.channels, volume}, batch_.job.write,
                             batch_.records.front().output),
            overlapped ? float_bytes(part.size()) : plane};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    std::uint64_t bytes = 0;
    for (const FrameGroup& group : batch_.groups)
      bytes += frame_bytes(group) * group.records.size();
    return bytes;
  }

  [[nodiscard]] Json describe() const override {
    return batch_.writes_folder() ? Json::object() : describe_as("output");
  }

  void prepare() override {
    ImageSink::prepare();
    if (batch_.groups.empty() || batch_.job.write.compression != io::Compression::none) return;
    const FrameGroup& group = batch_.groups.front();
    if (io::output_format(group.records.front()->output) == io::OutputFormat::ome_zarr) return;
    io::check_free_space(group.records.front()->output, frame_bytes(group));
    // Finished frames may be moved away, or replace older ones, while the rest are computed.
    try {
      io::check_free_space(group.records.front()->output, disk_bytes());
    } catch (const StorageError& error) {
      batch_.monitor.warn(error.what());
    }
  }

  Reducer attach(const Part& part) override {
    HostPool<float> volumes(PlanInternals::device(part.plan), part.volume.size());
    return {[=, this](const FrameRecord& record, const Result& result) mutable -> Delivery {
      if (has(record)) return {};
      if (!part.overlapped) {
        return [=, this](FrameRecord& finished) {
          for_each_plane(part, result, [&](Point corner, StackView plane) {
            store(finished, part, corner, plane);
          });
        };
      }
      const std::shared_ptr<float> voxels = volumes.take();
      const auto arrive = part.plan.read_volume_async({voxels.get(), part.volume}, result.place);
      return [=, this](FrameRecord& finished) {
        arrive();
        store(finished, part, {}, {voxels.get(), part.volume});
      };
    }};
  }

  void finish(FrameRecord& record) override {
    const std::optional<OpenVolume> volume = open_.remove(record);
    if (!volume || record.status != FrameStatus::done) return;
    if (!is_recording()) volume->writer->publish();
    record.lit = volume->lit;
    if (volume->rounding.light == 0 || judged_rounding_.exchange(true) ||
        !volume->rounding.is_coarse())
      return;
    batch_.monitor.warn(batch_.recording.describe(record.frame) +
                        ": rounding to uint16 loses much of its volume. " +
                        (batch_.job.scales_to_fit ? "It needs --dtype float32."
                                                  : "Use --scale auto, or a larger --scale."));
  }

 private:
  struct OpenVolume {
    std::shared_ptr<io::VolumeWriter> writer;
    bool lit = false;
    Rounding rounding;
  };

  [[nodiscard]] std::uint64_t frame_bytes(const FrameGroup& group) const {
    return io::output_bytes({1, dimensions_.channels, group.schedule.outline.volume},
                            batch_.job.write);
  }

  void store(FrameRecord& record, const Part& part, Point corner, StackView box) {
    std::optional<OpenVolume>& volume = open_.of(record);
    if (!volume) volume = {open(record, part.volume)};
    record.clipped += write(*volume->writer, record, part.channel, corner, box);
    const io::WriteOptions& options = batch_.job.write;
    if (options.type == io::OutputType::uint16 && !judged_rounding_)
      volume->rounding.add(box, options.scale);
    const double zero = options.type == io::OutputType::uint16 ? 0.5 / options.scale : 0;
    volume->lit = volume->lit ||
                  std::ranges::any_of(box.samples(), [zero](float voxel) { return voxel > zero; });
  }

  OpenFrames<OpenVolume> open_;
  /// That takes a pass over the volume, so only the first with any light is looked at.
  std::atomic<bool> judged_rounding_{false};
};

}  // namespace

std::unique_ptr<Sink> open_volumes(Batch& batch) { return std::make_unique<VolumeSink>(batch); }

void for_each_plane(const Part& part, const Result& result,
                    const std::function<void(Point, StackView)>& use) {
  const auto [corner, shape] = part.box;
  const Shape plane{1, shape.height, shape.width};
  ComputeDevice& device = PlanInternals::device(part.plan);
  // The plan serves its own volume fastest, but a tile's core may reach past that.
  std::optional<MaximumProjection> slices;
  if (part.is_tile) slices.emplace(device, shape);
  Stack own = part.is_tile ? Stack() : part.plan.host_stack(plane);
  for (Index z = 0; z < shape.depth; ++z) {
    const std::shared_ptr<const float> slice =
        slices ? slices->queue(result.volume, z, 1) : nullptr;
    if (slice) {
      device.synchronize();
    } else {
      part.plan.read_plane(z, own.mutable_view().samples(), result.place);
    }
    use({corner.z + z, corner.y, corner.x}, slice ? StackView{slice.get(), plane} : own.view());
  }
}

}  // namespace rldecon::job
