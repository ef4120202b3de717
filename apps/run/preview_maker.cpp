#include "apps/run/preview_maker.hpp"

#include <utility>

#include "src/picture/preview.hpp"

namespace rldecon::app {

std::size_t PreviewMaker::bytes(Index channels) {
  // For a volume of the usual proportions, each pixel of the top view takes 8 bytes of projection
  // and about as many again for the other views and for each of the canvases and the PNG.
  constexpr Index kBytesAPixel = 24;
  constexpr Index kSide = picture::Projections::kLongestSide;
  return static_cast<std::size_t>(channels * kBytesAPixel * kSide * kSide);
}

void PreviewMaker::add(const job::FrameRecord& record, Index channel, Shape volume, Point corner,
                       StackView box) {
  const std::scoped_lock lock(mutex_);
  if (!frame_number_) frame_number_ = record.frame.number;
  if (drawn_ || frame_number_ != record.frame.number) return;
  if (channel == std::ssize(channels_)) channels_.emplace_back(volume);
  channels_.back().add(corner, box);
}

std::optional<std::string> PreviewMaker::finish(const job::FrameRecord& record,
                                                double depth_aspect) {
  const std::scoped_lock lock(mutex_);
  if (frame_number_ != record.frame.number) return std::nullopt;
  const std::vector<picture::Projections> channels = std::exchange(channels_, {});
  if (record.status != job::FrameStatus::done) {
    frame_number_.reset();
    return std::nullopt;
  }
  drawn_ = true;
  std::vector<picture::Canvas> pictures;
  for (std::size_t channel = 0; channel < channels.size(); ++channel) {
    std::string title = "frame " + std::to_string(record.frame.number);
    if (channels.size() > 1) title += ", channel " + std::to_string(channel);
    pictures.push_back(picture::draw_preview(
        channels[channel], {title, depth_aspect, record.results[channel].divergence}));
  }
  return picture::side_by_side(pictures).png();
}

}  // namespace rldecon::app
