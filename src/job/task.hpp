#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "src/formats/hash.hpp"
#include "src/job/steps.hpp"
#include "src/job/work.hpp"

namespace rldecon::job {

/// A channel or a tile that a device has been given, and whose results are still to be stored.
struct PendingPart {
  Index channel = 0;
  std::optional<QueuedRun> run;
  /// Before and after the sinks' work on it.
  std::shared_ptr<const Fence> begin;
  std::shared_ptr<const Fence> end;
  std::vector<Delivery> deliveries;
};

/// A frame on its way from its file, through a device, to the sinks.
struct Task {
  Step step;
  /// Moved to the step's own record, if it has one, at the end.
  FrameRecord record;
  /// One for each channel, if it was read ahead.
  std::vector<Stack> frames;
  /// Their backgrounds, where those are estimated.
  std::vector<std::optional<float>> backgrounds;
  std::vector<PendingPart> pending;
  /// The part of it that the monitor has been told is done.
  double counted = 0;
  io::ImageHasher hasher;

  /// Fills `frames`, and hashes them.
  void read_frames(FrameReader& reader) {
    for (Index channel = 0; Stack & frame : frames) {
      reader.read(step.frame, channel++, {}, frame.mutable_view());
      hash(frame.shape(), frame);
    }
  }
  /// Is given every plane of the frame once, in order, as it was read for solving.
  void hash(Shape channel, StackView planes) {
    hasher.add(channel, planes);
    record.input_hash = io::short_hash(hasher.text());
  }
};

/// No frame is to blame for this, so it ends the run.
class UnusablePlan : public InputError {
 public:
  using InputError::InputError;
};

/// Runs `stage`. If the frame is to blame for an error, it fails alone.
void attempt(const Work& work, Task& task, const std::function<void()>& stage);

/// The same for each of `tasks` that has not failed.
void attempt_each(const Work& work, std::span<Task> tasks, const std::function<void(Task&)>& stage);

/// Waits for the pending parts, and hands their results to the sinks.
void deliver(Task& task);

/// Has the sinks store or drop a frame that has been delivered, and saves its record.
void finish(const Work& work, Task& task);

}  // namespace rldecon::job
