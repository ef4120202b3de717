#include "src/job/work.hpp"

namespace rldecon::job {

void schedule_frames(Work& work) {
  const Inputs& inputs = work.setup.inputs;
  const Resources& resources = work.setup.resources;
  for (FrameRecord& record : work.records) {
    if (std::ranges::all_of(work.sinks, [&](const auto& sink) { return sink->has(record); })) {
      record.status = FrameStatus::skipped;
      continue;
    }
    const Input& own = inputs.recording.input_of(record.frame);
    const Input& input = own.problem.empty() ? own : inputs.usual;
    const Shape shape = input.dimensions.volume;
    auto group = std::ranges::find_if(
        work.groups, [&](const FrameGroup& known) { return known.schedule.frame == shape; });
    if (group == work.groups.end()) {
      if (shape != inputs.usual.dimensions.volume) {
        require_volumes_fit(
            inputs.spec, input,
            fitted_outline(work.setup.job, inputs, input, resources.devices.front(), work.monitor));
      }
      group = work.groups.insert(group, {.schedule = {.frame = shape}});
    }
    group->records.push_back(&record);
  }
  for (FrameGroup& group : work.groups) {
    group.schedule = choose_schedule(inputs.spec, group.schedule.frame, std::ssize(group.records),
                                     resources, work.sinks, inputs.recording.useful_readers());
  }
}

}  // namespace rldecon::job
