#pragma once

#include <optional>
#include <vector>

#include "src/job/task.hpp"

namespace rldecon::job {

/// One device's plans. It solves frames of one shape, and has the sinks reduce each result.
class FrameSolver {
 public:
  /// Makes the first plan, or all if the schedule keeps them.
  FrameSolver(const Work& work, const Schedule& schedule, const Device& device);

  [[nodiscard]] Plan& first_plan() { return plan_for(0, first_region()); }
  [[nodiscard]] Task begin(const Step& step) const;
  /// Of a frame that was read ahead, on any thread, which spares the one that queues the work.
  void estimate_backgrounds(Task& task) const;

  /// Queues a batch of frames. Those that were not read ahead are read, solved and delivered a part
  /// at a time, so that the host never holds a volume. Calls `await_room` once, before it takes
  /// memory for their results.
  void solve(std::span<Task> tasks, std::function<void()> await_room);
  /// Has the sinks store what they still hold on the device.
  void close();

 private:
  /// A channel's plan, and each sink's work on its results.
  struct Channel {
    std::optional<Plan> plan;
    std::vector<Reducer> reducers;
    /// Whether the plan holds the volume of a frame just before.
    bool warm = false;
  };

  [[nodiscard]] Box first_region() const;
  Plan& plan_for(Index channel, const Box& region);
  [[nodiscard]] Part whole_part(Index channel);
  void count(Task& task, double part) const;
  void solve_channel(std::span<Task> tasks, Index channel, const std::function<void()>& await_room);
  StackView read(Task& task, Index channel, const Box& region, std::size_t place = 0);
  RunOptions counting(std::span<Task> tasks, RunOptions options, double share) const;
  QueuedRun queue_run(Task& task, Plan& plan, StackView frame, RunOptions options, double share);
  void reduce(Task& task, const Part& part, const Result& result);
  const std::vector<Reducer>& attach(const Part& part);
  static void detach(Channel& channel);

  // frame_solver_tiles.cpp.
  void solve_in_tiles(Task& task, Index channel);
  void settle_iterations(Task& task, Index channel, RunOptions& options);
  [[nodiscard]] bool is_masked_out(Index channel, const Tile& tile) const;
  [[nodiscard]] RunOptions prepare_tiles(Task& task, Index channel);

  const Work& work_;
  Schedule schedule_;
  PlanSpec spec_;
  FrameReader reader_;
  std::vector<Channel> channels_;
  /// Where the latest plan was made for.
  Point planned_corner_;
  /// For the frames of a batch that were not read ahead.
  std::vector<Stack> buffers_;
};

}  // namespace rldecon::job
