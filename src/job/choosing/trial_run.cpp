#include <algorithm>
#include <climits>
#include <utility>

#include "src/job/choosing/chooser.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/job/choosing/trial.hpp"

namespace rldecon::job {
namespace {

/// A trial this long, with its plan and the other choices, takes about as long as 20 iterations.
constexpr Index kTrialIterations = 12;
/// Small data is tried for longer: for the work of one iteration at [41, 2048, 2048].
constexpr Index kLeastWork = Index{41} * 2048 * 2048;
/// This many fast iterations go as far as 100 plain ones.
constexpr double kMostWithoutNoise = 15;

}  // namespace

/// The whole frame, or the brightest part of a z-stack if that is less work, for which it sets up
/// `spec`. Nothing if that does not fit in memory.
std::optional<Box> Chooser::trial_region(PlanSpec& spec) const {
  const std::size_t whole = spec.outline(frame_).bytes;
  const std::size_t limit = std::min(resources_.limit.host, resources_.limit.gpu);
  const SideImage* support = spec.image("support");
  if (spec.model() == Model::volume && (support == nullptr || support->shape().depth == 1)) {
    PlanSpec tiled = spec_on(spec.options.device, spec, {.frame = frame_, .tiles = {Tile{}}});
    for (const Index side : {64, 32}) {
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
  PlanSpec spec = spec_on(resources_.devices.front(), inputs_.spec, {});
  spec.cache = nullptr;  // Nothing may be written before the outputs are checked.
  Options& options = spec.options;
  options.method = Method::fast;
  options.accelerate = options.track_divergence = false;
  options.tv_weight = 0;
  options.warn = options.warn_of_frame = nullptr;
  // The trial's length is reckoned on the full grid, so that views change no choice.
  const Views asked_views = std::exchange(options.views, Views::off);
  const auto work = [&](Shape frame) {
    const Psf& psf = spec.psfs[lead_];
    return spec.outline(frame).grid.size() * kernel_count(psf.shape, psf.options);
  };
  const Index whole_work = work(frame_);
  const std::optional<Box> region = trial_region(spec);
  if (!region) return keep_default("there is no memory for a trial");
  const Index budget = std::max(kTrialIterations * whole_work, kLeastWork) / work(region->shape);

  options.views = asked_views;
  if (spec.outline(region->shape).bytes > resources_.limit.host) options.views = Views::off;

  const Stack frame = lead().sample.read(*region);
  Stack counts(frame.view());
  lead().sample.correct(counts.mutable_view(), region->corner);
  const float shift = offset_level() - noise_shift(job_.options.camera);
  for (float& count : counts.mutable_view().samples()) count -= shift;
  const Stack mask = measure::trial_mask(counts);
  spec.images.erase("mask");
  spec.options.mask = mask;
  measure::Trial trial;
  try {
    Plan plan = spec.make_plan(lead_, *region);
    plan.start(frame);
    trial = measure::try_iterations(
        plan, counts, mask, static_cast<int>(std::clamp<Index>(budget, kTrialIterations, INT_MAX)),
        [&] { monitor_.poll(); });
  } catch (const OutOfMemory&) {
    return keep_default("there is no memory for a trial");
  } catch (const InputError& error) {
    // If the fault goes beyond the trial's own frame or region, the run itself will report it.
    return keep_default(std::string("the trial failed (") + error.what() + ")");
  }
  if (trial.iterations == 0) return keep_default("too little is lit to hold pixels out");
  if (trial.iterations > kMostWithoutNoise &&
      !has_white_noise(lead().noise, lead().floor, measure::has_whole_counts(frame))) {
    return settle_on(measure::iterations_for(method, kMostWithoutNoise),
                     "the frame has been resampled or has no noise, so held-out pixels cannot show "
                     "overfitting, and this is a cap",
                     true);
  }
  settle_on(measure::iterations_for(method, trial.iterations),
            trial.turned ? "more iterations predict held-out pixels worse"
                         : fmt::format("held-out pixels still gained after a trial of {}, and this "
                                       "is where that should end",
                                       trial.tried),
            false);
}

}  // namespace rldecon::job
