#pragma once

#include <span>
#include <vector>

#include "src/job/outputs.hpp"
#include "src/job/schedule.hpp"

namespace rldecon::job {

/// Follows a run. Calls come from any of its threads, at the same time.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// Every device has its first plan.
  virtual void planned(const Schedule& schedule, const std::vector<EngineInfo>& engines,
                       Point psf_origin) = 0;
  /// Some more of the work is done, in units of frames.
  virtual void advanced(double frames) = 0;
  /// Part of a volume of shape `volume` is about to be written.
  virtual void produced(const FrameRecord& record, Index channel, Shape volume, Point corner,
                        StackView box) = 0;
  /// The frame is on disk, or has failed.
  virtual void finished(const FrameRecord& record) = 0;
  [[nodiscard]] virtual bool wants_to_stop() const = 0;
};

/// What all frames of a run share.
struct Job {
  const Recording& recording;
  /// The frames that the records' positions count.
  std::span<const Frame> selected;
  const Recipe& recipe;
  const Outputs& outputs;
  Observer& observer;
};

/// Deconvolves and writes frames of one shape, and fills in their records. A frame that is bad
/// fails alone. Anything else is thrown, Cancelled too, once the volumes already computed are
/// written.
void process_frames(const Job& job, Shape frame, std::span<FrameRecord* const> records,
                    Resources resources);

}  // namespace rldecon::job
