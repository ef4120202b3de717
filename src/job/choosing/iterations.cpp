// The number of iterations, from a trial of a frame beside a noisier twin.
#include <algorithm>
#include <climits>
#include <utility>

#include "src/base/box.hpp"
#include "src/job/choosing/chooser.hpp"
#include "src/measure/field_stop.hpp"
#include "src/solver/plan_internals.hpp"
#include "src/verify/random.hpp"

namespace rldecon::job {
namespace {

/// Of the fast method. The last goes as far as 1700 plain iterations, beyond which errors in the
/// PSF outweigh any gain.
constexpr std::array kCounts{2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64};

/// The iterations of `method` that go as far as `fast` ones of the fast method.
int iterations_for(Method method, int fast) {
  // Nesterov's momentum takes 26 to 33 iterations for 15 fast ones.
  constexpr double kMomentumRatio = 1.8;
  const double plain = 0.4 * fast * (fast + 2);
  if (method == Method::fast) return fast;
  return static_cast<int>(
      std::lround(method == Method::momentum ? std::min(kMomentumRatio * fast, plain) : plain));
}

/// Follows the volumes of a frame and its twin, whose difference is a sample of their noise.
class TwinVolumes {
 public:
  explicit TwinVolumes(Plan& plan)
      : plan_(plan),
        stride_(plan.volume_shape().size() / kMostVoxels | 1),
        planes_({2, plan.volume_shape().height, plan.volume_shape().width}) {}

  /// Whether the iterations since the last call added more noise than `worth` times their signal.
  bool has_gained_mostly_noise(double worth) {
    double change = 0;
    double noise_change = 0;
    double noise_growth = 0;
    const MutableStackView planes = planes_.mutable_view();
    const Index size = planes.shape.plane_size();
    std::size_t next = 0;
    for (Index z = 0, i = 0; z < plan_.volume_shape().depth; ++z, i -= size) {
      for (const Index frame : {0, 1}) plan_.read_plane(z, planes.plane(frame), frame);
      for (; i < size; i += stride_) {
        if (next == last_.size()) last_.emplace_back();
        const Voxel now{planes.data[i], planes.data[size + i] - planes.data[i]};
        const Voxel before = std::exchange(last_[next++], now);
        change += square(now.value - before.value);
        noise_change += square(now.noise - before.noise);
        noise_growth += square(now.noise) - square(before.noise);
      }
    }
    return worth * (change - noise_change) <= noise_growth;
  }

 private:
  static constexpr Index kMostVoxels = Index{1} << 22;
  struct Voxel {
    float value = 0;
    float noise = 0;
  };
  static double square(double value) { return value * value; }

  Plan& plan_;
  Index stride_;
  Stack planes_;
  std::vector<Voxel> last_;
};

/// The sum of squares by which the first frame's model misses it, but for a constant. Pixels that
/// are NaN in `counts` are not in the fit.
double misfit_of(Plan& plan, StackView counts) {
  Stack model(counts.shape);
  PlanInternals::read_model(plan, model.mutable_view());
  double sum = 0;
  double squares = 0;
  double pixels = 0;
  for (Index i = 0; i < counts.shape.size(); ++i) {
    const double error = counts.data[i] - model.view().data[i];
    if (std::isnan(error)) continue;
    sum += error;
    squares += error * error;
    ++pixels;
  }
  return squares - sum * sum / pixels;
}

/// Whether so much is saturated that whole regions are only extrapolated from their rims. The twin
/// takes their drift for detail, and after the usual count they turn hollow.
bool is_widely_saturated(StackView frame, float saturation, double offset) {
  double light = 0;
  double clipped = 0;
  for (const float pixel : frame.samples()) {
    light += pixel > offset ? pixel - offset : 0;
    clipped += pixel >= saturation ? pixel - offset : 0;
  }
  return clipped > light / 5;
}

/// The whole frame, or the brightest part of a z-stack if that is less work, for which it sets up
/// `spec`. Nothing if that does not fit in memory.
std::optional<Box> trial_region(PlanSpec& spec, const FrameSample& sample, std::size_t limit) {
  const Shape frame = sample.shape();
  if (spec.outline(frame).bytes > limit) spec.options.views = Views::off;
  const std::size_t whole = spec.outline(frame).bytes;
  if (spec.model() == Model::volume && obstacle_to_tiles(spec).empty()) {
    PlanSpec tiled =
        spec_on(spec.options.device, spec, {.frame = frame, .tiles = {Tile{}}, .batch = 2});
    for (const Index side : {64, 32}) {
      const Shape shape{std::min(frame.depth, side), std::min(frame.height, 2 * side),
                        std::min(frame.width, 2 * side)};
      const std::size_t bytes = tiled.outline(shape).bytes;
      if (bytes > limit) continue;
      // A part is worth its bias towards the bright only if it saves most of the work.
      if (whole <= limit && 4 * bytes >= whole) break;
      const Point brightest = measure::find_floor(sample.typical(), {}).brightest;
      const auto start = [&](Index Point::*axis, Index Shape::*length) {
        return std::clamp<Index>(brightest.*axis - shape.*length / 2, 0,
                                 frame.*length - shape.*length);
      };
      spec = std::move(tiled);
      return Box{{start(&Point::z, &Shape::depth), start(&Point::y, &Shape::height),
                  start(&Point::x, &Shape::width)},
                 shape};
    }
  }
  return whole <= limit ? std::optional(Box{{}, frame}) : std::nullopt;
}

/// Whatever the job's method, the fast one tells soonest how far to go.
PlanSpec spec_for_twins(const PlanSpec& own, const Device& device) {
  PlanSpec spec = spec_on(device, own, {.batch = 2});
  spec.cache = nullptr;  // Nothing may be written before the outputs are checked.
  spec.warm_start = false;
  spec.images.erase("init");
  Options& options = spec.options;
  options.method = Method::fast;
  options.accelerate = options.track_divergence = false;
  options.tv_weight = 0;
  options.warn = options.warn_of_frame = nullptr;
  return spec;
}

}  // namespace

Choice Chooser::count_for(Index number, const Frame& tried) const {
  const Method method = method_of(job_.options);
  const auto count_of = [&](int fast, const std::string& reason, bool undecided = false) -> Choice {
    const int count = iterations_for(method, fast);
    const int cap =
        job_.given.contains("iterations") ? inputs_.spec.run_of(number).iterations : INT_MAX;
    return {"iterations", std::to_string(std::min(count, cap)),
            count > cap ? fmt::format("the limit that -n sets, in place of {}: {}", count, reason)
                        : reason,
            undecided};
  };
  const auto usual_count = [&](const std::string& reason) {
    return count_of(default_iterations(Method::fast), reason + ", so this is a typical count",
                    true);
  };

  PlanSpec spec = spec_for_twins(inputs_.spec, resources_.devices.front());
  const Options& options = spec.options;
  const Channel& channel = channels_[number];
  FrameSample sample(inputs_, monitor_, number, {tried});
  sample.mask_from(job_.options.saturation.value_or(INFINITY));
  try {
    const std::optional<Box> region =
        trial_region(spec, sample, std::min(resources_.limit.host, resources_.limit.gpu));
    if (!region) return usual_count("there is no memory for a trial run");
    const Stack frame = sample.read(*region);
    Stack counts(frame.view());
    sample.correct(counts.mutable_view(), region->corner);
    if (!spec.field_stop.empty()) {
      const Stack ones = stack_of({{}, counts.shape()}, [](Point /*at*/) { return 1; });
      const Stack kept = measure::within_discs(ones, spec.field_stop);
      for (Index i = 0; float& count : counts.mutable_view().samples())
        count = kept.view().data[i++] != 0 ? count : NAN;
    }
    Stack twin(counts.view());
    verify::Random random{0};
    for (Index i = 0; float& pixel : twin.mutable_view().samples()) {
      const float own = frame.view().data[i++];
      const bool is_left_out = std::isnan(pixel) || (own == 0 && options.ignore_zeros);
      const double variance =
          is_left_out ? 0 : measure::variance_at(pixel, channel.noise, channel.offset);
      pixel = own + static_cast<float>(std::sqrt(variance) * random.normal());
    }

    Plan plan = spec.make_plan(number, *region);
    plan.start_batch({frame.view(), twin.view()});
    TwinVolumes volumes(plan);
    const bool is_clipped =
        is_widely_saturated(frame, options.saturation.value_or(INFINITY), channel.offset.level);
    // Where processing has removed the noise, the errors of the PSF are all that limits the fit.
    const bool is_processed = !channel.noise.is_random && !measure::has_whole_counts(frame);
    constexpr double kLeastGain = 0.03;
    double misfit = INFINITY;
    // A step's signal is worth more than itself, since the volume has further to go that way. A
    // widefield PSF's missing cone makes the steps short. Both were picked on simulated scenes.
    const double worth = psfs_[number].is_widefield ? 8 : 2;
    for (int done = 0; const int count : kCounts) {
      const int last = done;
      if (is_clipped && last == default_iterations(Method::fast))
        return count_of(last, "more would darken the middle of saturated regions");
      // The model lets light from beyond a stop into the next view, and the twin shares that error.
      // On simulated scenes it outweighs the gain after 4 to 23.
      constexpr int kMostWithStop = 12;
      if (!spec.field_stop.empty() && last > kMostWithStop)
        return count_of(kMostWithStop, "more would fit errors at the field stop");
      for (; done < count; ++done) {
        monitor_.poll();
        plan.iterate();
      }
      if (volumes.has_gained_mostly_noise(worth) && last > 0)
        return count_of(last, "more would add more noise than detail");
      if (!is_processed) continue;
      const double before = std::exchange(misfit, misfit_of(plan, counts));
      if (misfit > (1 - kLeastGain) * before)
        return count_of(last, "more would hardly improve the fit");
    }
    return count_of(kCounts.back(), "noise sets no limit, and this is the most that is chosen");
  } catch (const OutOfMemory&) {
    return usual_count("there is no memory for a trial run");
  } catch (const InputError& error) {
    // If the fault goes beyond the trial's own frame or region, the run itself will report it.
    return usual_count(std::string("the trial run failed (") + error.what() + ")");
  }
}

void Chooser::choose_iterations() {
  // A count that is given, even as a cap, is of plain iterations.
  if (wants("method") && wants("iterations") && !job_.options.accelerate) {
    take(job_.options.tv_weight > 0 ? Choice{"method", "momentum", "fast cannot go with --tv"}
                                    : Choice{"method", "fast", "it needs the fewest iterations"});
  }
  std::vector<Choice> each;
  for (Index channel = 0; channel < std::ssize(channels_); ++channel) {
    if (is_copied(channel)) {
      each.push_back({"iterations", "", "it is copied"});
      continue;
    }
    // A blank frame gets the least count, and says nothing of the others.
    const std::string least = std::to_string(iterations_for(method_of(job_.options), kCounts[0]));
    const std::vector<Frame>& frames = channels_[channel].frames.from_dim;
    each.push_back(count_for(channel, frames.front()));
    for (const Frame& frame : std::span(frames).subspan(1)) {
      if (each.back().value == least) each.back() = count_for(channel, frame);
    }
  }
  take_each(each, "0");
}

}  // namespace rldecon::job
