#include <algorithm>
#include <climits>

#include "src/core/camera.hpp"
#include "src/job/choosing/chooser.hpp"
#include "src/job/wording.hpp"
#include "src/survey/trial.hpp"

namespace rldecon::job {

/// The whole frame, or the brightest part of a z-stack if that is less work, for which it sets up
/// `spec`. Nothing if that does not fit in memory.
std::optional<Box> Chooser::trial_region(PlanSpec& spec) const {
  const std::size_t whole = spec.outline(frame_).bytes;
  const std::size_t limit = std::min(batch_.resources.limit.host, batch_.resources.limit.card);
  const SideImage* support = spec.image("support");
  if (spec.model() == Model::volume && (support == nullptr || support->shape().depth == 1)) {
    PlanSpec tiled = spec_on(spec.options.device, spec, {.frame = frame_, .tiles = {Tile{}}});
    for (const Index side : {128, 64, 32}) {
      const Shape shape{std::min(frame_.depth, side), std::min(frame_.height, 2 * side),
                        std::min(frame_.width, 2 * side)};
      const std::size_t bytes = tiled.outline(shape).bytes;
      if (bytes > limit) continue;
      if (bytes >= whole) break;
      const auto start = [&](Index Point::*axis, Index Shape::*length) {
        return std::clamp<Index>(lead().floor.brightest.*axis - shape.*length / 2, 0,
                                 frame_.*length - shape.*length);
      };
      spec = std::move(tiled);
      return Box{{start(&Point::z, &Shape::depth), start(&Point::y, &Shape::height),
                  start(&Point::x, &Shape::width)},
                 shape};
    }
  }
  return whole <= limit ? std::optional(Box{{}, frame_}) : std::nullopt;
}

void Chooser::choose_iterations() {
  const Method method = method_of(job_.options);
  const int cap = job_.given.contains("iterations") ? job_.run.iterations : INT_MAX;
  const auto settle_on = [&](int count, const std::string& reason, bool undecided) {
    settle({"iterations", std::to_string(std::min(count, cap)),
            count > cap ? fmt::format("the cap, short of {}: {}", count, reason) : reason,
            undecided});
  };
  const auto keep_default = [&](const std::string& reason) {
    settle_on(default_iterations(method), reason + ", so this is the default", true);
  };

  // Whatever the job's method, the fast one tells soonest how far to go.
  PlanSpec spec = spec_on(batch_.resources.devices.front(), batch_.spec, {});
  Options& options = spec.options;
  options.method = Method::fast;
  options.accelerate = options.track_divergence = false;
  options.tv_weight = 0;
  options.warn = options.warn_of_frame = nullptr;
  const std::optional<Box> region = trial_region(spec);
  if (!region) return keep_default("there is no memory for a trial");
  std::vector<Point> held = survey::held_out_pixels(region->shape);
  for (Point& at : held) at = {0, at.y + region->corner.y, at.x + region->corner.x};
  std::ranges::copy(held, std::back_inserter(spec.options.camera.hot_pixels));

  Stack counts = lead().sample.read(*region);
  std::optional<Plan> plan;
  try {
    plan.emplace(spec.make_plan(lead_, *region));
    plan->start(counts);
  } catch (const OutOfMemory&) {
    return keep_default("there is no memory for a trial");
  } catch (const InputError& error) {
    // If that is more than this frame's or this part's fault, the run will say so.
    return keep_default(std::string("the trial failed (") + error.what() + ")");
  }
  lead().sample.correct(counts.mutable_view(), region->corner);
  const float shift = offset_level() - noise_shift(job_.options.camera);
  for (float& count : counts.mutable_view().samples()) count -= shift;

  const survey::Trial trial =
      survey::try_iterations(*plan, counts, lead().noise.gain, [&] { batch_.monitor.poll(); });
  const int count = survey::iterations_for(method, trial.iterations);
  using enum survey::Trial::Ending;
  if (trial.ending == turned) return settle_on(count, "more predict held-out pixels worse", false);
  settle_on(count, "foretold", false);
}

}  // namespace rldecon::job
