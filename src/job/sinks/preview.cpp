#include "src/picture/preview.hpp"

#include <utility>

#include "src/job/sinks/opening.hpp"

namespace rldecon::job {
namespace {

/// Draws the first frame that a run finishes.
class PreviewSink final : public Sink {
 public:
  PreviewSink(const Setup& setup, std::unique_ptr<output::SideFile> file)
      : Sink(std::move(file)), setup_(setup) {}

  /// A resumed run never repeats a frame just to draw the preview.
  [[nodiscard]] bool has(const FrameRecord& /*record*/) const override { return true; }

  [[nodiscard]] SinkBytes bytes(Shape /*volume*/, Shape part, bool /*overlapped*/) const override {
    // For a volume of the usual proportions, each pixel of the top view takes 8 bytes of projection
    // and about as many again for the other views and for each of the canvases and the PNG.
    constexpr Index kBytesAPixel = 24;
    constexpr Index kSide = picture::Projections::kLongestSide;
    return {.host = setup_.inputs.spec.channels() * kBytesAPixel * kSide * kSide +
                    float_bytes(part.plane_size())};
  }

  Reducer attach(const Part& part) override {
    return {[this, part](const FrameRecord& record, const Result& result) -> Delivery {
      const std::scoped_lock lock(mutex_);
      // A frame that is to fail must not keep the next ones from being drawn.
      if (drawn_ || (row_ && row_ != record.row) || (result.run && !result.run->is_finite()))
        return {};
      if (part.channel > std::ssize(channels_)) return {};
      row_ = record.row;
      if (part.channel == std::ssize(channels_)) channels_.emplace_back(part.volume);
      for_each_plane(part, result, [this](Point corner, StackView plane) {
        channels_.back().add(corner, plane);
      });
      return {};
    }};
  }

  void finish(FrameRecord& record) override {
    const std::scoped_lock lock(mutex_);
    if (row_ != record.row) return;
    row_.reset();
    const std::vector<picture::Projections> channels = std::exchange(channels_, {});
    drawn_ = record.status == FrameStatus::done;
    if (!drawn_) return;
    const io::VoxelSize voxel = voxel_size(setup_.job, setup_.inputs, record.frame);
    const double depth_aspect = voxel.z && voxel.x ? *voxel.z / *voxel.x : 0;
    std::vector<picture::Canvas> pictures;
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
      std::string title = "frame " + std::to_string(record.frame.number);
      if (channels.size() > 1) title += ", channel " + std::to_string(channel);
      pictures.push_back(picture::draw_preview(
          channels[channel], {title, depth_aspect, record.results[channel].divergence}));
    }
    const std::string png =
        picture::side_by_side(pictures).png(output().wanted().write.fingerprint);
    output_as<output::SideFile>().write([&](const auto& append) { append(png); });
  }

 private:
  const Setup& setup_;
  std::mutex mutex_;
  /// Of the frame being gathered.
  std::optional<Index> row_;
  std::vector<picture::Projections> channels_;
  bool drawn_ = false;
};

}  // namespace

std::unique_ptr<Sink> open_preview(const Work& work, std::unique_ptr<output::SideFile> file) {
  return std::make_unique<PreviewSink>(work.setup, std::move(file));
}

}  // namespace rldecon::job
