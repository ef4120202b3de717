#include "src/job/steps.hpp"

#include <algorithm>

#include "src/base/arithmetic.hpp"

namespace rldecon::job {

Steps::Steps(std::span<FrameRecord* const> records, std::span<const Frame> selected,
             bool warm_start, Index lead_in) {
  // A lead-in that reaches back past the first frame goes through the recording's mirror image.
  const Index period = std::max<Index>(2 * std::ssize(selected) - 2, 1);
  const auto frame_at = [&](Index position) {
    return selected[std::min(wrapped(position, period), wrapped(-position, period))];
  };
  Index following = -lead_in;
  for (FrameRecord* record : records) {
    const Index last = record->position;
    const Index first =
        warm_start ? std::max(following, last - std::max(lead_in, kLeastLeadIn)) : last;
    for (Index position = first; position <= last; ++position) {
      const bool warm = warm_start && !steps_.empty() && position == following;
      steps_.push_back({frame_at(position), position == last ? record : nullptr, warm});
      following = position + 1;
    }
  }
}

const Step* Steps::take() {
  const std::size_t index = next_++;
  return index < steps_.size() ? &steps_[index] : nullptr;
}

}  // namespace rldecon::job
