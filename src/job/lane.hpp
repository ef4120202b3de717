#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rldecon/error.hpp"
#include "src/job/halt.hpp"
#include "src/job/handoff.hpp"
#include "src/job/pipeline.hpp"
#include "src/job/steps.hpp"

namespace rldecon::job {

/// One device's share of a run: its plans, its buffers and the threads that feed it.
class Lane {
 public:
  /// Makes the first plan, or all if the schedule keeps them.
  Lane(const Job& job, Schedule schedule, const Device& device, Halt& halt);

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] Plan& first_plan() { return plan_for(0, first_region()); }

  void run(Steps& steps);

 private:
  /// A step on its way through the stages.
  struct Work {
    Step step;
    /// Copied to the step's own record, if it has one, at the end.
    FrameRecord record;
    /// The part of the frame that the observer has been told is done.
    double reported = 0;
  };
  /// A frame or a volume, a stack for each channel, that goes round between two threads.
  struct Parcel {
    Work work;
    std::vector<Stack> stacks;
    /// Each waits for a copy into one of the stacks.
    std::vector<std::function<void()>> arrivals;
  };
  struct Circuit {
    Handoff<Parcel> empty;
    Handoff<Parcel> full;
  };

  // lane.cpp: the stages, and running them in turn.
  [[nodiscard]] Box first_region() const;
  Plan& plan_for(Index channel, const Box& region);
  [[nodiscard]] Work begin(const Step& step) const;
  void attempt(Work& work, const std::function<void()>& stage) const;
  void read(Work& work, Index channel, Point corner, MutableStackView box);
  FrameOutput open_unread(Work& work);
  RunResult compute(Work& work, Plan& plan, StackView frame, RunOptions options, double share);
  void compute_channel(Work& work, Index channel, StackView frame);
  void write(Work& work, FrameOutput& output, Index channel, Point corner, StackView box) const;
  void write_from_plan(Work& work, FrameOutput& output, Index channel, Plan& plan, const Box& part,
                       Point target) const;
  static void finish(Work& work, FrameOutput& output);
  void end(Work& work) const;
  void run_whole(Work& work, MutableStackView frame);
  [[nodiscard]] bool stopping() const;

  // lane_overlapped.cpp: the stages side by side.
  void run_overlapped(Steps& steps);
  void read_ahead(Steps& steps, Circuit& frames);
  void compute_parcels(Circuit& frames, Circuit& volumes);
  void write_behind(Circuit& volumes);

  // lane_tiled.cpp.
  void run_tiled(Work& work, MutableStackView region);
  void settle_iterations(Work& work, Index channel, MutableStackView region, RunOptions& options);
  [[nodiscard]] bool is_masked_out(Index channel, const Tile& tile) const;
  [[nodiscard]] RunOptions prepare_tiles(Work& work, Index channel);

  const Job* job_;
  Schedule schedule_;
  Recipe recipe_;
  Halt* halt_;
  FrameReader reader_;
  std::vector<std::optional<Plan>> plans_;
  /// Where the latest plan was made for.
  Point planned_corner_;
  /// Whether each channel's plan holds the volume of a frame just before.
  std::vector<bool> warm_;
};

}  // namespace rldecon::job
