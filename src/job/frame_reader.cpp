#include "src/job/planner/plan_spec.hpp"
#include "src/job/recording.hpp"

namespace rldecon::job {

const io::Hyperstack& FrameReader::stack_of(const Frame& frame) {
  if (!open_ || input_ != frame.input) {
    open_ = recording_->open(frame);
    input_ = frame.input;
  }
  return *open_;
}

void FrameReader::read(const Frame& frame, Index channel, Point corner, MutableStackView box) {
  const io::Hyperstack& stack = stack_of(frame);
  const auto read_part = [&](Point first, MutableStackView part) {
    stack.require_stored({frame.index, channel}, first.z, part.shape.depth);
    stack.read_box({frame.index, channel}, first, part);
  };
  read_periodic(stack.dimensions().volume, read_part, corner, box);
  require_unchanged(frame);
}

void FrameReader::require_unchanged(const Frame& frame) const {
  const Input& input = recording_->input_of(frame);
  if (output::stamp_of(open_->info().files) != input.stamp) output::throw_changed(input.name);
}

}  // namespace rldecon::job
