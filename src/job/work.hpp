#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "src/job/setup.hpp"

namespace rldecon::job {

/// The frames of one shape that are still to be done.
struct FrameGroup {
  Schedule schedule;
  std::vector<FrameRecord*> records;
  /// Known once every device has its first plan.
  std::vector<EngineInfo> engines;
  Point psf_origin;
};

/// Some frames of a job, where they go, and what has become of them.
struct Work {
  const Setup& setup;
  Monitor& monitor;
  std::vector<FrameRecord> records;
  /// None if there is no frame.
  Sinks sinks;
  std::vector<FrameGroup> groups;
  /// Called once the first plans are made, since making them may refuse the PSF or a side image.
  std::function<void()> open_outputs = [] {};
  /// When the first plan was ready.
  std::optional<std::chrono::steady_clock::time_point> ready;
  mutable std::atomic_flag told_of_blank;
};

inline Index count(const Work& work, FrameStatus status) {
  return std::ranges::count(work.records, status, &FrameRecord::status);
}

/// Passes over the frames that every sink has, and fits the rest to the memory. Throws InputError
/// and OutOfMemory.
void schedule_frames(Work& work);

}  // namespace rldecon::job
