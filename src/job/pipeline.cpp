#include "src/job/pipeline.hpp"

#include <deque>
#include <thread>

#include "src/job/lane.hpp"

namespace rldecon::job {
namespace {

/// A card's free memory shows only on trying. So when a plan does not fit, this lowers the limit to
/// below that plan and chooses again.
std::deque<Lane> plan_lanes(const Job& job, Shape frame, Index frames, Resources resources,
                            Halt& halt) {
  Schedule schedule = choose_schedule(job.recipe, frame, frames, resources);
  while (true) {
    try {
      std::deque<Lane> lanes;
      for (const Device& device : resources.devices)
        lanes.emplace_back(job, schedule, device, halt);
      return lanes;
    } catch (const OutOfMemory& refusal) {
      if (schedule.memory.card == 0) throw;
      // Each try costs a plan, so tiles shrink by a quarter at a time.
      resources.limit.card =
          schedule.tiles.empty() ? schedule.memory.card - 1 : schedule.memory.card / 4 * 3;
      try {
        schedule = choose_schedule(job.recipe, frame, frames, resources);
      } catch (const OutOfMemory&) {
        throw OutOfMemory(refusal);
      }
    }
  }
}

}  // namespace

void process_frames(const Job& job, Shape frame, std::span<FrameRecord* const> records,
                    Resources resources) {
  if (resources.devices.size() > records.size()) resources.devices.resize(records.size());
  Halt halt;
  std::deque<Lane> lanes = plan_lanes(job, frame, std::ssize(records), std::move(resources), halt);
  std::vector<EngineInfo> engines;
  engines.reserve(lanes.size());
  for (Lane& lane : lanes) engines.push_back(lane.first_plan().engine());
  job.observer.planned(lanes.front().schedule(), engines, lanes.front().first_plan().psf_origin());

  // Devices take whichever frame is next, unless each needs the one before.
  std::deque<Steps> queues;
  const Index queue_count = job.recipe.warm_start ? std::ssize(lanes) : 1;
  for (Index queue = 0; queue < queue_count; ++queue) {
    const Shard share{queue, queue_count};
    queues.emplace_back(std::span(records.begin() + share.begin(std::ssize(records)),
                                  records.begin() + share.end(std::ssize(records))),
                        job.selected, job.recipe.warm_start);
  }
  const auto run_lane = [&](std::size_t lane) {
    halt.guard([&] { lanes[lane].run(queues[lane % queues.size()]); });
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t lane = 1; lane < lanes.size(); ++lane) others.emplace_back(run_lane, lane);
    run_lane(0);
  }
  halt.rethrow();
}

}  // namespace rldecon::job
