#include "src/job/lane.hpp"

#include <algorithm>
#include <utility>

#include "src/verify/statistics.hpp"

namespace rldecon::job {
namespace {

/// No frame is to blame for this, so it ends the run.
class UnusablePlan : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace

Lane::Lane(const Job& job, Schedule schedule, const Device& device, Halt& halt)
    : job_(&job),
      schedule_(std::move(schedule)),
      recipe_(recipe_on(device, job.recipe, schedule_)),
      halt_(&halt),
      reader_(job.recording),
      plans_(recipe_.psfs.size()),
      warm_(recipe_.psfs.size()) {
  const Index planned = schedule_.keeps_plans ? recipe_.channels() : 1;
  for (Index channel = 0; channel < planned; ++channel) plan_for(channel, first_region());
}

Box Lane::first_region() const {
  if (schedule_.tiles.empty()) return {{}, schedule_.frame};
  const auto tile = std::ranges::find_if(
      schedule_.tiles, [this](const Tile& candidate) { return !is_masked_out(0, candidate); });
  return tile == schedule_.tiles.end() ? schedule_.tiles.front().region : tile->region;
}

Plan& Lane::plan_for(Index channel, const Box& region) {
  std::optional<Plan>& plan = plans_[static_cast<std::size_t>(channel)];
  // A plan holds its own part of these images.
  const bool moved = (recipe_.mask || recipe_.background || recipe_.has_support()) &&
                     region.corner != planned_corner_;
  if (plan && !moved) return *plan;
  if (!schedule_.keeps_plans) std::ranges::for_each(plans_, &std::optional<Plan>::reset);
  planned_corner_ = region.corner;
  try {
    return plan.emplace(recipe_.make_plan(channel, region));
  } catch (const InputError& error) {
    throw UnusablePlan(error.what());
  }
}

void Lane::run(Steps& steps) {
  if (schedule_.overlapped) {
    run_overlapped(steps);
    return;
  }
  Stack buffer = first_plan().host_stack(first_region().shape);
  while (const Step* step = steps.take()) {
    if (stopping()) throw Cancelled();
    Work work = begin(*step);
    if (!step->warm) warm_.assign(warm_.size(), false);
    attempt(work, [&] {
      if (schedule_.tiles.empty()) {
        run_whole(work, buffer.mutable_view());
      } else {
        run_tiled(work, buffer.mutable_view());
      }
    });
    end(work);
  }
}

/// Streams each volume from its plan to the disk, so that the host never holds one.
void Lane::run_whole(Work& work, MutableStackView frame) {
  const Box whole{{}, schedule_.outline.volume};
  std::optional<FrameOutput> output;
  if (work.step.record != nullptr) output = open_unread(work);
  for (Index channel = 0; channel < recipe_.channels(); ++channel) {
    read(work, channel, {}, frame);
    compute_channel(work, channel, frame);
    if (!output) continue;
    write_from_plan(work, *output, channel, plan_for(channel, first_region()), whole, {});
  }
  if (output) finish(work, *output);
}

Lane::Work Lane::begin(const Step& step) const {
  Work work{step, step.record != nullptr ? *step.record : FrameRecord{.frame = step.frame}};
  work.record.device = recipe_.options.device;
  if (!schedule_.tiles.empty()) work.record.tile = schedule_.tiles.front().region.shape;
  return work;
}

/// Runs `stage` unless the frame has failed already. If the frame is to blame for an error, it
/// fails alone.
void Lane::attempt(Work& work, const std::function<void()>& stage) const {
  if (work.record.status == FrameStatus::failed) return;
  try {
    stage();
  } catch (const UnusablePlan&) {
    throw;
  } catch (const InputError& error) {
    const Input& input = job_->recording.input_of(work.step.frame);
    const std::string message = error.what();
    const bool named = input.dimensions.frames == 1 && message.starts_with(input.name);
    work.record.status = FrameStatus::failed;
    work.record.error =
        named ? message : job_->recording.describe(work.step.frame) + ": " + message;
  }
}

void Lane::read(Work& work, Index channel, Point corner, MutableStackView box) {
  work.record.read_seconds +=
      verify::seconds_taken([&] { reader_.read(work.step.frame, channel, corner, box); });
}

/// The output of a frame that is read only after it is opened.
FrameOutput Lane::open_unread(Work& work) {
  work.record.read_seconds +=
      verify::seconds_taken([&] { work.record.input_hash = reader_.hash(work.step.frame); });
  return job_->outputs.open(work.record, schedule_.outline.volume);
}

/// `share` is this run's part of the frame's work.
RunResult Lane::compute(Work& work, Plan& plan, StackView frame, RunOptions options, double share) {
  const double before = work.reported;
  const auto report = [&](double part) {
    const double earlier = std::exchange(work.reported, before + share * part);
    if (work.step.record != nullptr) job_->observer.advanced(work.reported - earlier);
  };
  options.progress = [&](int done, int total) {
    if (total > 0) report(static_cast<double>(done) / total);
    return !stopping();
  };
  RunResult result;
  work.record.compute_seconds += verify::seconds_taken([&] { result = plan.run(frame, options); });
  report(1);
  return result;
}

void Lane::compute_channel(Work& work, Index channel, StackView frame) {
  RunOptions options = recipe_.run;
  work.record.warm_started = warm_[static_cast<std::size_t>(channel)];
  if (work.record.warm_started) {
    options.start = WarmStart{};
  } else if (recipe_.start) {
    options.start = recipe_.start->planes(channel);
  }
  const double share = 1.0 / static_cast<double>(recipe_.channels());
  work.record.results.push_back(
      compute(work, plan_for(channel, first_region()), frame, options, share));
  warm_[static_cast<std::size_t>(channel)] = true;
}

void Lane::write(Work& work, FrameOutput& output, Index channel, Point corner,
                 StackView box) const {
  job_->observer.produced(work.record, channel, schedule_.outline.volume, corner, box);
  work.record.clipped += output.write(channel, corner, box);
}

/// Writes `part` of the plan's volume at `target` in the output. A support may leave the volume
/// smaller than the part, and the rest is then 0.
void Lane::write_from_plan(Work& work, FrameOutput& output, Index channel, Plan& plan,
                           const Box& part, Point target) const {
  work.record.write_seconds += verify::seconds_taken([&] {
    const Shape volume = plan.volume_shape();
    Stack buffer({1, volume.height, volume.width});
    const MutableStackView plane = buffer.mutable_view();
    const bool whole = part == Box{{}, volume};
    Stack window = whole ? Stack() : Stack({1, part.shape.height, part.shape.width});
    const Index top = std::max<Index>(part.corner.y, 0);
    const Index bottom = std::min(part.corner.y + part.shape.height, volume.height);
    const Index left = std::max<Index>(part.corner.x, 0);
    const Index width = std::min(part.corner.x + part.shape.width, volume.width) - left;
    for (Index z = 0; z < part.shape.depth; ++z) {
      plan.read_plane(part.corner.z + z, plane.samples());
      for (Index y = top; !whole && width > 0 && y < bottom; ++y) {
        std::copy_n(&plane(0, y, left), width,
                    &window.mutable_view()(0, y - part.corner.y, left - part.corner.x));
      }
      write(work, output, channel, {target.z + z, target.y, target.x}, whole ? buffer : window);
    }
  });
}

void Lane::finish(Work& work, FrameOutput& output) {
  work.record.write_seconds += verify::seconds_taken([&] { output.finish(); });
}

void Lane::end(Work& work) const {
  if (work.step.record == nullptr) return;
  if (work.record.status == FrameStatus::pending) work.record.status = FrameStatus::done;
  // Records are kept to the end, and a recording may have very many.
  std::string().swap(work.record.input_hash);
  *work.step.record = std::move(work.record);
  job_->observer.advanced(1 - work.reported);
  job_->observer.finished(*work.step.record);
}

bool Lane::stopping() const { return halt_->raised() || job_->observer.wants_to_stop(); }

}  // namespace rldecon::job
