#include "src/job/steps.hpp"

#include <algorithm>

namespace rldecon::job {

Steps::Steps(std::span<FrameRecord* const> records, std::span<const Frame> selected,
             bool warm_start) {
  Index following = 0;
  for (FrameRecord* record : records) {
    const Index last = record->position;
    const Index first = warm_start ? std::max(following, last - kLeadInFrames) : last;
    for (Index position = first; position <= last; ++position) {
      const bool warm = warm_start && !steps_.empty() && position == following;
      steps_.push_back({selected[static_cast<std::size_t>(position)],
                        position == last ? record : nullptr, warm});
      following = position + 1;
    }
  }
}

const Step* Steps::take() {
  const std::size_t index = next_++;
  return index < steps_.size() ? &steps_[index] : nullptr;
}

}  // namespace rldecon::job
