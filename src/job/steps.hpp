#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "src/job/frame_record.hpp"

namespace rldecon::job {

/// A frame to compute.
struct Step {
  Frame frame;
  /// Null for a frame that is only computed to start the next one from.
  FrameRecord* record = nullptr;
  /// Whether it starts from the step before.
  bool warm = false;
};

/// How many frames before a gap a warm-started run computes again without writing them. Each warm
/// start forgets part of the last, so a few bring it close to where an unbroken run would be.
inline constexpr Index kLeastLeadIn = 3;

/// Steps that any number of threads take in order.
class Steps {
 public:
  /// `selected` holds the frames that the records' positions count. With a warm start,
  /// `lead_in` frames are computed before the very first too.
  Steps(std::span<FrameRecord* const> records, std::span<const Frame> selected, bool warm_start,
        Index lead_in = 0);

  /// Null when there are no more.
  const Step* take();
  [[nodiscard]] Index size() const { return std::ssize(steps_); }

 private:
  std::vector<Step> steps_;
  std::atomic<std::size_t> next_{0};
};

}  // namespace rldecon::job
