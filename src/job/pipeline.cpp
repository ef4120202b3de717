#include "src/job/pipeline.hpp"

#include <deque>
#include <thread>

#include "src/base/clock.hpp"
#include "src/job/blocking_queue.hpp"
#include "src/job/frame_solver.hpp"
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

/// Runs the stages for one device side by side: a thread reads the next frames, the caller's queues
/// these, and a third waits for the last ones' results and stores them.
class OverlappedStages {
 public:
  OverlappedStages(const Work& work, FrameSolver& solver, const Schedule& schedule)
      : work_(work), solver_(solver), batch_size_(schedule.batch) {
    for (int count = 0; count < schedule.frames_in_flight(); ++count) {
      std::vector<Stack> channels;
      for (Index channel = 0; channel < work.setup.inputs.spec.channels(); ++channel) {
        channels.push_back(solver.first_plan().host_stack(schedule.frame));
      }
      spare_frames_.push(std::move(channels));
    }
    for (int count = 0; count < schedule.results_in_flight(); ++count) room_for_results_.push({});
  }

  /// Each stage closes its queues however it ends, so that none is left waiting.
  void run(Steps& steps) {
    Monitor& monitor = work_.monitor;
    const std::jthread writer([&] { store_results(); });
    std::jthread reader;
    monitor.guard([&] {
      reader = std::jthread([&] {
        monitor.guard([&] { read_ahead(steps); });
        read_.close();
      });
      solve_frames();
    });
    spare_frames_.close();
    solved_.close();
  }

 private:
  void read_ahead(Steps& steps) {
    FrameReader reader(work_.setup.inputs.recording);
    while (std::optional<std::vector<Stack>> frames = spare_frames_.pop()) {
      const Step* step = steps.take();
      if (step == nullptr) return;
      Task task = solver_.begin(*step);
      task.frames = std::move(*frames);
      const auto read = [&] {
        for (Index channel = 0; Stack & frame : task.frames) {
          reader.read(step->frame, channel++, {}, frame.mutable_view());
          task.hash(frame.shape(), frame);
        }
      };
      task.record.read_seconds = seconds_taken([&] { attempt(work_, task, read); });
      read_.push(std::move(task));
    }
  }

  void solve_frames() {
    in_batches(
        batch_size_, [&] { return read_.pop(); },
        [&](std::span<Task> tasks) {
          solver_.solve(tasks, [&] {
            for (std::size_t i = 0; i < tasks.size(); ++i) room_for_results_.pop();
          });
          for (Task& task : tasks) {
            spare_frames_.push(std::move(task.frames));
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
  int batch_size_;
  BlockingQueue<std::vector<Stack>> spare_frames_;
  BlockingQueue<Task> read_;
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
        schedule = choose_schedule(work.setup.inputs.spec, schedule.frame,
                                   std::ssize(group.records), resources, work.sinks);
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
                        work.setup.inputs.selected, work.setup.inputs.spec.warm_start, work.setup.job.lead_in);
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
