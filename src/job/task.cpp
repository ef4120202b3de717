#include "src/job/task.hpp"

#include <algorithm>
#include <utility>

#include "src/base/clock.hpp"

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

void attempt(const Batch& batch, Task& task, const std::function<void()>& stage) {
  try {
    stage();
  } catch (const UnusablePlan&) {
    throw;
  } catch (const InputError& error) {
    if (std::exchange(task.record.status, FrameStatus::failed) == FrameStatus::failed) return;
    const Input& input = batch.recording.input_of(task.step.frame);
    const std::string message = error.what();
    const bool named = input.dimensions.frames == 1 && message.starts_with(input.name);
    task.record.error =
        named ? message : batch.recording.describe(task.step.frame) + ": " + message;
  }
}

void attempt_each(const Batch& batch, std::span<Task> tasks,
                  const std::function<void(Task&)>& stage) {
  for (Task& task : tasks) {
    if (task.record.status != FrameStatus::failed) attempt(batch, task, [&] { stage(task); });
  }
}

void deliver(Task& task) {
  for (const PendingPart& part : std::exchange(task.pending, {})) {
    if (task.record.status != FrameStatus::failed) deliver_part(part, task.record);
  }
}

void finish(const Batch& batch, Task& task) {
  if (task.step.record == nullptr) return;
  FrameRecord& record = task.record;
  if (record.status != FrameStatus::failed) record.status = FrameStatus::done;
  record.write_seconds += seconds_taken([&] {
    for (const auto& sink : batch.sinks) attempt(batch, task, [&] { sink->finish(record); });
  });
  // A lone frame's failure is the run's own error.
  if (record.status == FrameStatus::failed && batch.selected.size() > 1) {
    batch.monitor.tell(Severity::error, record.error);
  }
  // Only the first blank volume is told of: a recording may begin with the shutter closed.
  if (record.status == FrameStatus::done && !record.lit && !batch.told_of_blank.test_and_set()) {
    batch.monitor.warn(batch.recording.describe(record.frame) +
                       ": its volume is 0 everywhere. Unless the frame is dark, check "
                       "--offset, --background, --saturation, --mask and --scale.");
  }
  // Records are kept to the end, and a recording may have very many.
  std::string().swap(record.input_hash);
  *task.step.record = std::move(record);
}

}  // namespace rldecon::job
