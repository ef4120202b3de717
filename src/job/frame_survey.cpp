#include "src/job/frame_survey.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/formats/hash.hpp"

namespace rldecon::job {

io::FrameHash FrameSurvey::hash(Index number) {
  if (!hashes_.contains(number)) hashes_[number] = read(number, false).hash;
  return hashes_.at(number);
}

FrameFacts FrameSurvey::read(Index number, bool measures) {
  if (!reader_) reader_.emplace(inputs_.recording);
  const Frame& frame = inputs_.recording.frames()[number];
  const Input& input = inputs_.recording.input_of(frame);
  // One of another shape has plainly changed, unlike one that is damaged.
  if (!input.problem.empty()) return {.hash = input.is_counted ? io::short_hash("") : 0};
  const Shape shape = input.dimensions.volume;
  Stack plane({1, shape.height, shape.width});
  io::ImageHasher hasher;
  FrameFacts facts{.is_bad = false};
  for (Index i = 0; i < input.dimensions.channels * shape.depth; ++i) {
    monitor_.poll();
    try {
      reader_->read(frame, i / shape.depth, {i % shape.depth, 0, 0}, plane.mutable_view());
    } catch (const InputError&) {
      return {};  // The error is reported later, if the frame is still to be done.
    }
    hasher.add(shape, plane);
    if (!measures) continue;
    bool is_finite = true;
    for (const float pixel : plane.view().samples()) {
      is_finite = is_finite && std::isfinite(pixel);
      if (!std::isfinite(pixel)) continue;
      facts.peak = std::max(facts.peak, pixel);
      facts.light += pixel;
    }
    // Under a mask, that may be as it should.
    facts.is_bad = facts.is_bad || (!is_finite && inputs_.spec.image("mask") == nullptr);
  }
  facts.is_bad = facts.is_bad || facts.light > FLT_MAX;
  facts.hash = io::short_hash(hasher.text());
  return facts;
}

Index FrameSurvey::sample_size() const {
  constexpr Index kMostSamples = 64 << 20;
  const io::Dimensions& size = inputs_.usual.dimensions;
  return std::clamp<Index>(kMostSamples / (size.channels * size.volume.size()), 3, 1024);
}

const std::vector<FrameFacts>& FrameSurvey::sample() {
  if (!sample_.empty()) return sample_;
  for (const Index position : spread_over(std::ssize(inputs_.selected), sample_size())) {
    sample_.push_back(read(inputs_.selected[position].number, true));
    sample_.back().position = position;
  }
  return sample_;
}

}  // namespace rldecon::job
