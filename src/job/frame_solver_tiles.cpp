#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/box.hpp"
#include "src/job/frame_solver.hpp"
#include "src/measure/dark_level.hpp"
#include "src/solver/camera.hpp"

namespace rldecon::job {
namespace {

/// What tiles need to know of the whole stack's pixels, but for those left out of the fit.
struct StackTotals {
  bool estimates_background = false;
  double light = 0;
  double background_light = 0;
  double pixels = 0;
  Index saturated = 0;
  std::vector<float> tile_means;

  /// Takes the camera's offset off `plane`. Each of the other images may be empty.
  void add(MutableStackView plane, const Stack& mask, const Stack& offset, const Stack& background,
           const Stack& support, const Options& options) {
    const std::span<float> samples = plane.samples();
    const float shift = noise_shift(options.camera);
    std::vector<bool> hot(samples.size());
    for (const Point& at : options.camera.hot_pixels) hot[at.y * plane.shape.width + at.x] = true;
    std::vector<bool> usable(samples.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (hot[i] || (mask.shape().size() > 0 && mask.view().data[i] == 0)) continue;
      if (options.ignore_zeros && samples[i] == 0) continue;
      usable[i] = true;
      const bool clipped = options.saturation && samples[i] >= *options.saturation;
      samples[i] -= offset.shape().size() > 0 ? offset.view().data[i]
                                              : std::get<float>(options.camera.offset);
      if (clipped) {
        ++saturated;
        continue;
      }
      if (support.shape().size() > 0 && support.view().data[i] == 0) continue;
      light += std::max(samples[i], -shift);
      if (background.shape().size() > 0) background_light += background.view().data[i];
      ++pixels;
    }
    if (estimates_background) measure::add_tile_means(plane, usable, tile_means);
  }
};

bool is_all_zero(const Stack& stack) {
  return std::ranges::all_of(stack.view().samples(), [](float value) { return value == 0; });
}

/// Pixels under the mask may be NaN or infinite.
double add_finite(double sum, float value) { return std::isfinite(value) ? sum + value : sum; }

}  // namespace

/// Settles for the whole stack what a plan would take from its own tile, which would show as seams:
/// the background level and the flat start.
RunOptions FrameSolver::prepare_tiles(Task& task, Index channel) {
  const Options own = work_.setup.inputs.spec.options_of(channel);
  auto& level = spec_.by_channel[channel].background;
  StackTotals stack{std::holds_alternative<Automatic>(own.background)};
  Stack plane({1, schedule_.frame.height, schedule_.frame.width});
  const Stack support =
      spec_.has_support() ? spec_.tile_support(channel, {{}, plane.shape()}) : Stack();
  for (Index z = 0; z < schedule_.frame.depth; ++z) {
    work_.monitor.poll();
    const auto side_plane = [&](const char* name) {
      const SideImage* image = spec_.image(name);
      return image != nullptr ? image->read(channel, {{z, 0, 0}, plane.shape()}) : Stack();
    };
    reader_.read(task.step.frame, channel, {z, 0, 0}, plane.mutable_view());
    task.hash(schedule_.frame, plane);
    spec_.check_planes(plane, channel, z, "the stack");
    stack.add(plane.mutable_view(), side_plane("mask"), side_plane("offset"),
              side_plane("background"), support, own);
  }
  if (stack.estimates_background) {
    level = measure::darkest_level(std::move(stack.tile_means));
    channels_[channel].plan.reset();
  }
  const double pixels = std::max(stack.pixels, 1.0);
  const double mean = stack.light / pixels;
  const double background = spec_.image("background") != nullptr ? stack.background_light / pixels
                                                                 : std::get<float>(level);
  task.record.results.push_back({.background = background, .saturated_pixels = stack.saturated});

  RunOptions options = spec_.run_of(channel);
  // Without a background, the first iteration forgets the start's level.
  if (background + noise_shift(own.camera) > 0 && mean > 0 &&
      std::holds_alternative<std::monostate>(options.start) &&
      own.psf.normalize != Normalize::none) {
    constexpr double kLeastShareOfLight = 0.01;
    options.start = static_cast<float>(std::max(mean - background, kLeastShareOfLight * mean));
  }
  return options;
}

/// No plan can be made for such a tile, and its voxels would all stay 0.
bool FrameSolver::is_masked_out(Index channel, const Tile& tile) const {
  const SideImage* mask = spec_.image("mask");
  return (mask != nullptr && is_all_zero(mask->read(channel, tile.region))) ||
         (spec_.has_support() && is_all_zero(spec_.tile_support(channel, tile.region)));
}

/// Tiles that each stopped by their own fit would meet at different sharpness. So the brightest
/// one is tried first, and all take as many iterations as it did.
void FrameSolver::settle_iterations(Task& task, Index channel, RunOptions& options) {
  Box brightest = first_region();
  double most_light = 0;
  for (const Tile& tile : schedule_.tiles) {
    if (is_masked_out(channel, tile)) continue;
    const StackView region = read(task, channel, tile.region);
    const double light =
        std::accumulate(region.samples().begin(), region.samples().end(), 0.0, add_finite);
    if (light <= most_light) continue;
    most_light = light;
    brightest = tile.region;
  }
  const StackView region = read(task, channel, brightest);
  options.iterations =
      queue_run(task, plan_for(channel, brightest), region, options, 0).result().iterations;
  options.stop_tolerance = 0;
}

void FrameSolver::solve_in_tiles(Task& task, Index channel) {
  // Whatever a failed frame left attached was for another tile.
  detach(channels_[channel]);
  const double share = 1.0 / static_cast<double>(spec_.channels() * std::ssize(schedule_.tiles));
  RunOptions options = prepare_tiles(task, channel);
  if (options.stop_tolerance > 0) settle_iterations(task, channel, options);
  const std::optional<Plan>& current = channels_[channel].plan;
  const auto lit = std::ranges::find_if(
      schedule_.tiles, [&](const Tile& tile) { return !is_masked_out(channel, tile); });
  for (const Tile& tile : schedule_.tiles) {
    work_.monitor.poll();
    const bool dark = is_masked_out(channel, tile);
    // The sinks need a device even for a tile of zeros, and any plan will give them one.
    const Box region = !dark                          ? tile.region
                       : current                      ? Box{planned_corner_, tile.region.shape}
                       : lit != schedule_.tiles.end() ? lit->region
                                                      : tile.region;
    Plan& plan = plan_for(channel, region);
    Result result{DeviceVolume::zeros(tile.core.shape)};
    if (!dark) {
      const StackView frame = read(task, channel, region);
      result.run =
          queue_run(task, plan, frame,
                    spec_.psfs[channel].copies ? PlanSpec::copying(plan, frame) : options, share);
      const Point corner = tile.core.corner - region.corner - plan.outline().corner;
      result.volume = PlanInternals::result(plan, {corner, tile.core.shape});
    }
    const Box box{tile.core.corner - schedule_.outline.corner, tile.core.shape};
    reduce(task, {plan, channel, schedule_.outline.volume, box, false, true}, result);
    detach(channels_[channel]);
  }
}

}  // namespace rldecon::job
