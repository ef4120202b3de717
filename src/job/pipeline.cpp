#include "src/job/pipeline.hpp"

#include <deque>
#include <thread>

#include "src/base/clock.hpp"
#include "src/job/blocking_queue.hpp"
#include "src/job/frame_solver.hpp"
#include "src/job/read_ahead.hpp"
#include "src/job/report.hpp"

namespace rldecon::job {
namespace {

/// Hands `use` the tasks that next() gives, `size` at a time, and at the end those that are left.
template <class Next, class Use>
void in_batches(int size, const Next& next, const Use& use) {
  std::vector<Task> tasks;
  while (std::optional<Task> task = next()) {
    tasks.push_back(std::move(*task));
    if (std::ssize(tasks) < size) continue;
    use(tasks);
    tasks.clear();
  }
  if (!tasks.empty()) use(tasks);
}

/// Runs the stages for one device side by side: some threads read the next frames, the caller's
/// queues these, and another waits for the last ones' results and stores them.
class OverlappedStages {
 public:
  OverlappedStages(const Work& work, FrameSolver& solver, const Schedule& schedule)
      : work_(work), solver_(solver), schedule_(schedule) {
    for (int count = 0; count < schedule.results_in_flight(); ++count) room_for_results_.push({});
  }

  void run(Steps& steps) {
    const std::jthread writer([&] { store_results(); });
    work_.monitor.guard([&] { solve_frames(steps); });
    solved_.close();
  }

 private:
  Task read(const Step& step, ReadAhead::Buffers frames, FrameReader& reader) const {
    Task task = solver_.begin(step);
    task.frames = std::move(frames);
    attempt(work_, task, [&] {
      task.record.read_seconds = seconds_taken([&] { task.read_frames(reader); });
      solver_.estimate_backgrounds(task);
    });
    return task;
  }

  void solve_frames(Steps& steps) {
    const Inputs& inputs = work_.setup.inputs;
    std::vector<ReadAhead::Buffers> buffers(schedule_.frames_in_flight());
    for (ReadAhead::Buffers& channels : buffers) {
      while (std::ssize(channels) < inputs.spec.channels())
        channels.push_back(solver_.first_plan().host_stack(schedule_.frame));
    }
    ReadAhead frames(inputs.recording, steps, schedule_.readers, std::move(buffers),
                     std::bind_front(&OverlappedStages::read, this));
    in_batches(
        schedule_.batch, [&] { return frames.next(); },
        [&](std::span<Task> tasks) {
          solver_.solve(tasks, [&] {
            for (std::size_t i = 0; i < tasks.size(); ++i) room_for_results_.pop();
          });
          for (Task& task : tasks) {
            frames.recycle(task);
            solved_.push(std::move(task));
          }
        });
  }

  /// Goes on to the last frame even after an error, since what is computed is worth keeping.
  void store_results() {
    // Finishing a frame waits for the disk, and the next frame's writes should not wait with it.
    std::jthread finishing;
    while (std::optional<Task> task = solved_.pop()) {
      work_.monitor.guard([&] {
        attempt(work_, *task, [&] { deliver(*task); });
        if (finishing.joinable()) finishing.join();
        finishing = std::jthread([this, delivered = std::move(*task)]() mutable {
          work_.monitor.guard([&] { finish(work_, delivered); });
        });
      });
      task.reset();
      room_for_results_.push({});
    }
  }

  const Work& work_;
  FrameSolver& solver_;
  const Schedule& schedule_;
  BlockingQueue<std::monostate> room_for_results_;
  BlockingQueue<Task> solved_;
};

/// Then a summary is rewritten on disk for each frame, which takes them one at a time.
bool rewrites_summary(const Work& work, const Schedule& schedule) {
  return !schedule.holds_frames(work.setup.inputs.spec.channels()) &&
         !work.setup.job.summary.empty();
}

void run_device(const Work& work, const Schedule& schedule, FrameSolver& solver, Steps& steps) {
  work.monitor.guard([&] {
    if (schedule.overlapped) return OverlappedStages(work, solver, schedule).run(steps);
    const auto next = [&]() -> std::optional<Task> {
      const Step* step = steps.take();
      return step != nullptr ? std::optional(solver.begin(*step)) : std::nullopt;
    };
    in_batches(rewrites_summary(work, schedule) ? 1 : schedule.batch, next,
               [&](std::span<Task> tasks) {
                 solver.solve(tasks, [] {});
                 for (Task& task : tasks) finish(work, task);
               });
  });
  work.monitor.guard([&] { solver.close(); });
}

/// A GPU's free memory shows only on trying. So when a plan does not fit, this lowers the limit to
/// below that plan and chooses again.
std::deque<FrameSolver> make_solvers(const Work& work, FrameGroup& group) {
  Resources resources = work.setup.resources;
  Schedule& schedule = group.schedule;
  while (true) {
    const std::size_t count = std::min(resources.devices.size(),
                                       rewrites_summary(work, schedule) ? 1 : group.records.size());
    try {
      std::deque<FrameSolver> solvers;
      while (solvers.size() < count) {
        solvers.emplace_back(work, schedule, resources.devices[solvers.size()]);
      }
      return solvers;
    } catch (const OutOfMemory& refusal) {
      if (schedule.memory.gpu == 0) throw;
      // Each try costs a plan, so tiles shrink by a quarter at a time.
      resources.limit.gpu =
          schedule.tiles.empty() ? schedule.memory.gpu - 1 : schedule.memory.gpu / 4 * 3;
      try {
        schedule =
            choose_schedule(work.setup.inputs.spec, schedule.frame, std::ssize(group.records),
                            resources, work.sinks, work.setup.inputs.recording.useful_readers());
      } catch (const OutOfMemory&) {
        throw OutOfMemory(refusal);
      }
    }
  }
}

void process_group(Work& work, FrameGroup& group) {
  std::deque<FrameSolver> solvers = make_solvers(work, group);
  for (FrameSolver& solver : solvers) {
    group.engines.push_back(solver.first_plan().engine());
    // The plans were handed a device that was already chosen.
    group.engines.back().device = work.setup.devices[group.engines.size() - 1];
  }
  group.psf_origin = solvers.front().first_plan().psf_origin();
  // A GPU's views may have failed their check.
  if (group.schedule.outline.views > 0 && work.setup.inputs.spec.channels() == 1) {
    const PlanOutline& made = solvers.front().first_plan().outline();
    group.schedule.outline.views = made.views;
    group.schedule.outline.grid = made.grid;
  }
  tell_plans(work, group);
  if (!work.ready) work.ready = std::chrono::steady_clock::now();
  work.monitor.expect(std::ssize(work.records) - count(work, FrameStatus::skipped));

  // Devices take whichever frame is next, unless each needs the one before.
  std::deque<Steps> queues;
  const Index queue_count = work.setup.inputs.spec.warm_start ? std::ssize(solvers) : 1;
  for (Index queue = 0; queue < queue_count; ++queue) {
    const Shard share{queue, queue_count};
    const auto first = group.records.begin();
    queues.emplace_back(std::span(first + share.begin(std::ssize(group.records)),
                                  first + share.end(std::ssize(group.records))),
                        work.setup.inputs.selected, work.setup.inputs.spec.warm_start,
                        work.setup.job.lead_in);
  }
  const auto run = [&](std::size_t device) {
    run_device(work, group.schedule, solvers[device], queues[device % queues.size()]);
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t device = 1; device < solvers.size(); ++device)
      others.emplace_back(run, device);
    run(0);
  }
  work.monitor.rethrow();
}

}  // namespace

void process_frames(Work& work) {
  for (FrameGroup& group : work.groups) process_group(work, group);
}

}  // namespace rldecon::job
