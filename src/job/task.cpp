#include "src/job/task.hpp"

#include <algorithm>
#include <utility>

#include "src/base/clock.hpp"
#include "src/job/scale.hpp"

namespace rldecon::job {
namespace {

void add_tile_result(RunResult& whole, const RunResult& tile) {
  whole.iterations = std::max(whole.iterations, tile.iterations);
  whole.divergence.resize(std::max(whole.divergence.size(), tile.divergence.size()));
  std::transform(tile.divergence.begin(), tile.divergence.end(), whole.divergence.begin(),
                 whole.divergence.begin(), std::plus{});
}

void deliver_part(const PendingPart& part, FrameRecord& record) {
  part.end->wait();
  if (part.run) {
    record.compute_seconds += part.run->seconds();
    record.busy_seconds += part.run->seconds() + part.end->seconds_since(*part.begin);
    record.lit = record.lit || !part.run->is_dark();
    if (part.channel == std::ssize(record.results)) {
      record.results.push_back(part.run->result());
    } else {
      add_tile_result(record.results.back(), part.run->result());
    }
  }
  record.write_seconds += seconds_taken([&] {
    for (const Delivery& delivery : part.deliveries) delivery(record);
  });
}

}  // namespace

void attempt(const Work& work, Task& task, const std::function<void()>& stage) {
  try {
    stage();
  } catch (const UnusablePlan&) {
    throw;
  } catch (const InputError& error) {
    if (std::exchange(task.record.status, FrameStatus::failed) == FrameStatus::failed) return;
    if (const auto* clipping = dynamic_cast<const WouldClip*>(&error))
      task.record.peak = clipping->peak;
    const Input& input = work.setup.inputs.recording.input_of(task.step.frame);
    const std::string message = error.what();
    const bool named = input.dimensions.frames == 1 && message.starts_with(input.name);
    task.record.error =
        named ? message : work.setup.inputs.recording.describe(task.step.frame) + ": " + message;
  }
}

void attempt_each(const Work& work, std::span<Task> tasks,
                  const std::function<void(Task&)>& stage) {
  for (Task& task : tasks) {
    if (task.record.status != FrameStatus::failed) attempt(work, task, [&] { stage(task); });
  }
}

void deliver(Task& task) {
  for (const PendingPart& part : std::exchange(task.pending, {})) {
    if (task.record.status != FrameStatus::failed) deliver_part(part, task.record);
  }
}

void finish(const Work& work, Task& task) {
  if (task.step.record == nullptr) return;
  FrameRecord& record = task.record;
  if (record.status != FrameStatus::failed) record.status = FrameStatus::done;
  record.write_seconds += seconds_taken([&] {
    for (const auto& sink : work.sinks) attempt(work, task, [&] { sink->finish(record); });
  });
  // A lone frame's failure is the run's own error.
  const bool is_done_again = record.peak > 0 && may_lower_scale(work.setup);
  if (record.status == FrameStatus::failed && work.setup.inputs.selected.size() > 1 &&
      !is_done_again) {
    work.monitor.tell(Severity::error, record.error);
  }
  // Only the first blank volume is told of: a recording may begin with the shutter closed.
  if (record.status == FrameStatus::done && !record.lit && !work.told_of_blank.test_and_set()) {
    work.monitor.warn(work.setup.inputs.recording.describe(record.frame) +
                      ": its volume is 0 everywhere. Unless the frame is dark, check "
                      "--offset, --background, --saturation, --mask and --scale.");
  }
  *task.step.record = std::move(record);
}

}  // namespace rldecon::job
