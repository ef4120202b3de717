#include <algorithm>
#include <numeric>

#include "src/core/dark_level.hpp"
#include "src/core/input_checks.hpp"
#include "src/job/lane.hpp"

namespace rldecon::job {
namespace {

/// What tiles need to know of the whole stack's pixels, but for those left out of the fit.
struct StackSurvey {
  bool estimates_background = false;
  double light = 0;
  double background_light = 0;
  double pixels = 0;
  Index saturated = 0;
  std::vector<float> tile_means;

  /// `mask`, `background` and `support` may be empty.
  void add(StackView plane, const Stack& mask, const Stack& background, const Stack& support,
           std::optional<float> saturation) {
    const std::span<const float> samples = plane.samples();
    std::vector<bool> usable(samples.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (mask.shape().size() > 0 && mask.view().data[i] == 0) continue;
      usable[i] = true;
      if (saturation && samples[i] >= *saturation) {
        ++saturated;
        continue;
      }
      if (support.shape().size() > 0 && support.view().data[i] == 0) continue;
      light += std::max(samples[i], 0.0F);
      if (background.shape().size() > 0) background_light += background.view().data[i];
      ++pixels;
    }
    if (estimates_background) add_tile_means(plane, usable, tile_means);
  }
};

bool is_all_zero(const Stack& stack) {
  return std::ranges::all_of(stack.view().samples(), [](float value) { return value == 0; });
}

Point operator-(Point left, Point right) {
  return {left.z - right.z, left.y - right.y, left.x - right.x};
}

void add_tile_result(RunResult& whole, const RunResult& tile) {
  whole.iterations = std::max(whole.iterations, tile.iterations);
  whole.divergence.resize(std::max(whole.divergence.size(), tile.divergence.size()));
  std::transform(tile.divergence.begin(), tile.divergence.end(), whole.divergence.begin(),
                 whole.divergence.begin(), std::plus{});
}

}  // namespace

/// Settles for the whole stack what a plan would take from its own tile, which would show as seams:
/// the background level and the flat start.
RunOptions Lane::prepare_tiles(Work& work, Index channel) {
  StackSurvey stack{std::holds_alternative<Automatic>(job_->recipe.options.background)};
  Stack plane({1, schedule_.frame.height, schedule_.frame.width});
  const Stack support =
      recipe_.has_support() ? recipe_.tile_support(channel, {{}, plane.shape()}) : Stack();
  for (Index z = 0; z < schedule_.frame.depth; ++z) {
    if (stopping()) throw Cancelled();
    const auto side_plane = [&](const std::optional<SideImage>& image) {
      return image ? image->read(channel, {{z, 0, 0}, plane.shape()}) : Stack();
    };
    read(work, channel, {z, 0, 0}, plane.mutable_view());
    check_finite(plane, "the stack", z);
    stack.add(plane, side_plane(recipe_.mask), side_plane(recipe_.background), support,
              recipe_.options.saturation);
  }
  if (stack.estimates_background) {
    recipe_.options.background = darkest_level(std::move(stack.tile_means));
    plans_[static_cast<std::size_t>(channel)].reset();
  }
  const double pixels = std::max(stack.pixels, 1.0);
  const double mean = stack.light / pixels;
  const double background = recipe_.background ? stack.background_light / pixels
                                               : std::get<float>(recipe_.options.background);
  work.record.results.push_back({.background = background, .saturated_pixels = stack.saturated});

  RunOptions options = recipe_.run;
  // Without a background, the first iteration forgets the start's level.
  if (background > 0 && mean > 0 && std::holds_alternative<std::monostate>(options.start) &&
      recipe_.psfs[static_cast<std::size_t>(channel)].options.normalize != Normalize::none) {
    constexpr double kLeastShareOfLight = 0.01;
    options.start = static_cast<float>(std::max(mean - background, kLeastShareOfLight * mean));
  }
  return options;
}

/// No plan can be made for such a tile, and its voxels would all stay 0.
bool Lane::is_masked_out(Index channel, const Tile& tile) const {
  return (recipe_.mask && is_all_zero(recipe_.mask->read(channel, tile.region))) ||
         (recipe_.has_support() && is_all_zero(recipe_.tile_support(channel, tile.region)));
}

/// Tiles that each stopped by their own fit would meet at different sharpness. So the brightest
/// one is tried first, and all take as many iterations as it did.
void Lane::settle_iterations(Work& work, Index channel, MutableStackView region,
                             RunOptions& options) {
  Box brightest = first_region();
  double most_light = 0;
  for (const Tile& tile : schedule_.tiles) {
    if (is_masked_out(channel, tile)) continue;
    read(work, channel, tile.region.corner, region);
    const double light = std::accumulate(region.samples().begin(), region.samples().end(), 0.0);
    if (light <= most_light) continue;
    most_light = light;
    brightest = tile.region;
  }
  read(work, channel, brightest.corner, region);
  options.iterations = compute(work, plan_for(channel, brightest), region, options, 0).iterations;
  options.stop_tolerance = 0;
}

void Lane::run_tiled(Work& work, MutableStackView region) {
  FrameOutput output = open_unread(work);
  const double share = 1.0 / static_cast<double>(recipe_.channels() * std::ssize(schedule_.tiles));
  for (Index channel = 0; channel < recipe_.channels(); ++channel) {
    RunOptions options = prepare_tiles(work, channel);
    if (options.stop_tolerance > 0) settle_iterations(work, channel, region, options);
    for (const Tile& tile : schedule_.tiles) {
      const Point target = tile.core.corner - schedule_.outline.corner;
      if (is_masked_out(channel, tile)) {
        write(work, output, channel, target, Stack(tile.core.shape));
        continue;
      }
      Plan& plan = plan_for(channel, tile.region);
      read(work, channel, tile.region.corner, region);
      add_tile_result(work.record.results.back(), compute(work, plan, region, options, share));
      const Point corner = tile.core.corner - tile.region.corner - plan.outline().corner;
      write_from_plan(work, output, channel, plan, {corner, tile.core.shape}, target);
    }
  }
  finish(work, output);
}

}  // namespace rldecon::job
