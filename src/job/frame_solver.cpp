#include "src/job/frame_solver.hpp"

#include <algorithm>
#include <utility>

#include "src/base/clock.hpp"
#include "src/solver/camera.hpp"

namespace rldecon::job {

FrameSolver::FrameSolver(const Work& work, const Schedule& schedule, const Device& device)
    : work_(work),
      schedule_(schedule),
      spec_(spec_on(device, work.setup.inputs.spec, schedule)),
      reader_(work.setup.inputs.recording),
      channels_(spec_.psfs.size()) {
  const Index planned = schedule_.keeps_plans ? spec_.channels() : 1;
  for (Index channel = 0; channel < planned; ++channel) plan_for(channel, first_region());
  work.open_outputs();
  // The sinks' memory is taken now too, while a smaller schedule can still be chosen.
  for (Index channel = 0; channel < planned && schedule_.tiles.empty(); ++channel) {
    attach(whole_part(channel));
  }
  while (!schedule_.overlapped && std::ssize(buffers_) < schedule_.batch) {
    buffers_.push_back(first_plan().host_stack(first_region().shape));
  }
}

Box FrameSolver::first_region() const {
  if (schedule_.tiles.empty()) return {{}, schedule_.frame};
  const auto tile = std::ranges::find_if(
      schedule_.tiles, [this](const Tile& candidate) { return !is_masked_out(0, candidate); });
  return tile == schedule_.tiles.end() ? schedule_.tiles.front().region : tile->region;
}

Plan& FrameSolver::plan_for(Index channel, const Box& region) {
  std::optional<Plan>& plan = channels_[channel].plan;
  // A plan holds its own part of the side images.
  const auto is_held = [](const auto& named) { return named.second.goes_with_frames(); };
  const bool moved =
      region.corner != planned_corner_ && (spec_.has_support() || has_mask(spec_.options) ||
                                           std::ranges::any_of(spec_.images, is_held));
  if (plan && !moved) return *plan;
  for (Channel& other : channels_) {
    if (schedule_.keeps_plans) break;
    detach(other);
    other.plan.reset();
  }
  planned_corner_ = region.corner;
  try {
    plan.emplace(spec_.make_plan(channel, region));
    // Once is enough for all channels' plans, if they are made in a row.
    if (!schedule_.keeps_plans || channel + 1 == spec_.channels())
      work_.setup.inputs.other_files.require_unchanged();
    return *plan;
  } catch (const InputError& error) {
    throw UnusablePlan(error.what());
  }
}

Task FrameSolver::begin(const Step& step) const {
  Task task{step, step.record != nullptr ? *step.record : FrameRecord{.frame = step.frame}};
  task.record.device = spec_.options.device;
  if (!schedule_.tiles.empty()) task.record.tile = schedule_.tiles.front().region.shape;
  return task;
}

void FrameSolver::estimate_backgrounds(Task& task) const {
  for (const Stack& frame : task.frames) {
    const Plan& plan = *channels_[task.backgrounds.size()].plan;
    task.backgrounds.push_back(PlanInternals::estimate_background(plan, frame));
  }
}

void FrameSolver::solve(std::span<Task> tasks, std::function<void()> await_room) {
  work_.monitor.poll();
  for (Channel& channel : channels_) channel.warm = channel.warm && tasks.front().step.warm;
  const auto await_room_once = [&] {
    if (await_room) std::exchange(await_room, nullptr)();
  };
  for (Index channel = 0; channel < spec_.channels(); ++channel) {
    if (schedule_.tiles.empty()) {
      solve_channel(tasks, channel, await_room_once);
    } else {
      attempt_each(work_, tasks, [&](Task& task) { solve_in_tiles(task, channel); });
    }
  }
  await_room_once();
  for (Task& task : tasks) count(task, 1);
}

void FrameSolver::count(Task& task, double part) const {
  const double before = std::exchange(task.counted, part);
  if (task.step.record != nullptr) work_.monitor.count(part - before);
}

void FrameSolver::solve_channel(std::span<Task> tasks, Index channel,
                                const std::function<void()>& await_room) {
  const Box whole{{}, schedule_.frame};
  RunOptions options = spec_.run_of(channel);
  bool& warm = channels_[channel].warm;
  if (warm) {
    options.start = WarmStart{};
  } else if (const SideImage* start = spec_.image("init")) {
    options.start = start->planes(channel);
  }
  std::vector<AnyStackView> frames;
  std::vector<std::optional<float>> backgrounds;
  attempt_each(work_, tasks, [&](Task& task) {
    task.record.warm_started = warm;
    if (!task.backgrounds.empty()) backgrounds.push_back(task.backgrounds[channel]);
    if (!task.frames.empty())
      return static_cast<void>(frames.emplace_back(task.frames[channel].view()));
    const StackView frame = read(task, channel, whole, frames.size());
    task.record.read_seconds += seconds_taken([&] { task.hash(frame.shape, frame); });
    frames.emplace_back(frame);
  });
  if (frames.empty()) return;
  Plan& plan = plan_for(channel, whole);
  if (spec_.psfs[channel].copies)
    options = PlanSpec::copying(plan, std::get<StackView>(frames.front()));
  const std::vector<QueuedFrame> queued = PlanInternals::queue_runs(
      plan, frames, counting(tasks, options, 1.0 / std::ssize(channels_)), backgrounds);
  await_room();
  const Part part = whole_part(channel);
  Index next = 0;
  attempt_each(work_, tasks, [&](Task& task) {
    const Index place = next++;
    const QueuedRun& run = queued[place].accepted();
    // A starting volume is read again for each frame.
    if (std::holds_alternative<PlaneSource>(options.start))
      work_.setup.inputs.other_files.require_unchanged();
    warm = true;
    reduce(task, part, {PlanInternals::result(plan, part.box, place), run, place});
  });
}

Part FrameSolver::whole_part(Index channel) {
  const Shape volume = schedule_.outline.volume;
  return {*channels_[channel].plan,
          channel,
          volume,
          {{}, volume},
          schedule_.overlapped,
          false,
          schedule_.holds_frames(spec_.channels())};
}

StackView FrameSolver::read(Task& task, Index channel, const Box& region, std::size_t place) {
  task.record.read_seconds += seconds_taken([&] {
    reader_.read(task.step.frame, channel, region.corner, buffers_[place].mutable_view());
  });
  return buffers_[place];
}

/// Has a run tell the monitor how far it is. `share` is its part of each frame's work.
RunOptions FrameSolver::counting(std::span<Task> tasks, RunOptions options, double share) const {
  options.poll = [this, tasks, share, before = tasks.front().counted](int done, int total) {
    for (Task& task : tasks) count(task, before + share * done / total);
    // A frame whose iterations are all done is worth keeping.
    if (done < total) work_.monitor.poll();
    return true;
  };
  return options;
}

QueuedRun FrameSolver::queue_run(Task& task, Plan& plan, StackView frame, RunOptions options,
                                 double share) {
  return PlanInternals::queue_run(plan, frame, counting({&task, 1}, std::move(options), share));
}

void FrameSolver::reduce(Task& task, const Part& part, const Result& result) {
  if (task.step.record == nullptr) return;
  PendingPart pending{part.channel, result.run, PlanInternals::device(part.plan).fence()};
  for (const Reducer& reducer : attach(part)) {
    if (Delivery delivery = reducer.take(task.record, result)) {
      pending.deliveries.push_back(std::move(delivery));
    }
  }
  pending.end = PlanInternals::device(part.plan).fence();
  task.pending.push_back(std::move(pending));
  if (!schedule_.overlapped) deliver(task);
}

const std::vector<Reducer>& FrameSolver::attach(const Part& part) {
  std::vector<Reducer>& reducers = channels_[part.channel].reducers;
  while (reducers.size() < work_.sinks.size()) {
    reducers.push_back(work_.sinks[reducers.size()]->attach(part));
  }
  return reducers;
}

void FrameSolver::detach(Channel& channel) {
  for (const Reducer& reducer : std::exchange(channel.reducers, {})) {
    if (reducer.close) reducer.close();
  }
}

void FrameSolver::close() { std::ranges::for_each(channels_, detach); }

}  // namespace rldecon::job
