#include "src/job/schedule.hpp"

#include <algorithm>
#include <utility>

#include "rldecon/error.hpp"
#include "src/core/geometry.hpp"
#include "src/core/host_memory.hpp"

namespace rldecon::job {
namespace {

// The program, its libraries, their buffers and the threads' stacks: 20 MB measured, and as much
// again for other builds of the libraries.
constexpr std::size_t kProgramBytes = 40'000'000;

std::size_t float_bytes(Index samples) { return sizeof(float) * static_cast<std::size_t>(samples); }

/// Works out what a schedule takes.
class MemoryModel {
 public:
  MemoryModel(const Recipe& recipe, const Resources& resources)
      : recipe_(&recipe), resources_(&resources) {}

  /// For regions of the frame of shape `region`: the whole of it, or a tile.
  [[nodiscard]] Memory of(const Schedule& schedule, Shape region) const {
    const Device& device = resources_->devices.front();
    const PlanOutline plan = recipe_on(device, *recipe_, schedule).outline(region);
    const auto channels = static_cast<std::size_t>(recipe_->channels());
    const std::size_t plans = plan.bytes * (schedule.keeps_plans ? channels : 1);

    // Reading and writing each go through a plane of floats and a plane of stored numbers.
    std::size_t buffers =
        float_bytes(2 * schedule.frame.plane_size() + 2 * schedule.outline.volume.plane_size());
    if (schedule.overlapped) {
      buffers += channels * float_bytes(kFrameBuffers * region.size() +
                                        volume_buffers(device) * plan.volume.size());
    } else {
      buffers += float_bytes(region.size());
    }
    buffers += float_bytes(planning_samples(region, plan));
    if (std::holds_alternative<Automatic>(recipe_->options.background)) {
      // A mean for every 16 x 16 pixels of the whole frame, in a list that doubles as it grows.
      buffers += float_bytes(3 * schedule.frame.size() / 256);
    }

    const std::size_t host =
        kProgramBytes + resources_->reserved_bytes + buffers * resources_->devices.size();
    return device.kind == DeviceKind::cuda ? Memory{host, plans} : Memory{host + plans, 0};
  }

  /// By how much `memory` is over the limit, or 0.
  [[nodiscard]] std::size_t excess(const Memory& memory) const {
    const auto over = [](std::size_t used, std::size_t limit) {
      return used - std::min(used, limit);
    };
    return std::max(over(memory.host, resources_->limit.host),
                    over(memory.card, resources_->limit.card));
  }

 private:
  /// What making a plan takes on the host, beyond the finished plan.
  [[nodiscard]] Index planning_samples(Shape region, const PlanOutline& plan) const {
    const Psf& psf = recipe_->psfs.front();
    Index samples = plan.grid.size() + kernel_shape(psf.shape, psf.options).size();
    // A spectrum is read whole, and on another grid is also transformed back.
    if (psf.spectrum) samples += 3 * psf.spectrum->grid.size();
    if (!recipe_->cache.empty()) samples += 3 * plan.grid.size();
    // The kernels are loaded before the plan takes the room for its frame and its estimate.
    if (resources_->devices.front().kind == DeviceKind::cpu) {
      samples = std::max<Index>(0, samples - region.size() - plan.volume.size());
    }
    // Each of these is held as read, and once more spread over the frame.
    for (const auto* image : {&recipe_->background, &recipe_->mask, &recipe_->support}) {
      if (*image) samples += (*image)->shape_within(region).size() + region.size();
    }
    return samples;
  }

  const Recipe* recipe_;
  const Resources* resources_;
};

/// What keeps `recipe` from being done in tiles, or nothing.
std::string obstacle_to_tiles(const Recipe& recipe) {
  if (recipe.support && recipe.support->shape().depth > 1) {
    return "a 3D mask for --support (use one plane, or --crop)";
  }
  if (recipe.warm_start) return "--warm-start";
  return recipe.start ? "a volume for --init" : "";
}

/// Light from a voxel reaches half the PSF's size, and comes back as far in each iteration.
Point default_margin(const Recipe& recipe) {
  Point margin;
  for (const Psf& psf : recipe.psfs) {
    margin = {std::max(margin.z, psf.shape.depth - 1), std::max(margin.y, psf.shape.height - 1),
              std::max(margin.x, psf.shape.width - 1)};
  }
  return margin;
}

[[noreturn]] void throw_does_not_fit(const Memory& needed, const Memory& limit,
                                     const std::string& advice) {
  const bool card = needed.card > limit.card;
  const std::size_t bytes = card ? needed.card : needed.host;
  throw OutOfMemory("out of memory: this needs " + describe_bytes(bytes) +
                        (card ? " on the card" : "") + ", and the limit is " +
                        describe_bytes(card ? limit.card : limit.host) + ".\n" + advice,
                    bytes);
}

Schedule in_tiles(const Recipe& recipe, Schedule schedule, const Resources& resources) {
  const MemoryModel model(recipe, resources);
  if (recipe.model() != Model::volume) {
    throw_does_not_fit(schedule.memory, resources.limit,
                       "Use fewer depths (--planes), a --support, or more memory.");
  }
  if (const std::string obstacle = obstacle_to_tiles(recipe); !obstacle.empty()) {
    throw_does_not_fit(schedule.memory, resources.limit,
                       "Tiles would need less, but cannot be used with " + obstacle + ".");
  }
  const Box wanted{schedule.outline.corner, schedule.outline.volume};
  schedule.keeps_plans = false;
  schedule.tiles = {{{{}, schedule.frame}, wanted}};
  const Point margin = resources.tile_margin.value_or(default_margin(recipe));
  const auto fits = [&](Shape region) { return model.excess(model.of(schedule, region)) == 0; };
  const Tiling tiling = schedule.outline.boundary == Boundary::wrap
                            ? plan_wrapped_tiles(wanted, margin, fits)
                            : plan_tiles(schedule.frame, wanted, margin, fits);
  const Memory untiled = std::exchange(schedule.memory, model.of(schedule, tiling.region));
  if (tiling.tiles.empty() && model.excess(schedule.memory) >= model.excess(untiled)) {
    throw_does_not_fit(untiled, resources.limit,
                       "Tiles would need no less: crop the PSF, or allow more memory.");
  }
  if (tiling.tiles.empty()) {
    throw_does_not_fit(schedule.memory, resources.limit,
                       "That is for the smallest tiles: crop the PSF, lower --tile-margin, or "
                       "allow more memory.");
  }
  schedule.tiles = tiling.tiles;
  return schedule;
}

}  // namespace

Schedule choose_schedule(const Recipe& recipe, Shape frame, Index frames,
                         const Resources& resources) {
  const MemoryModel model(recipe, resources);
  Schedule schedule{.frame = frame};
  schedule.outline = recipe_on(resources.devices.front(), recipe, schedule).outline(frame);
  const auto fits = [&](bool overlapped, bool keeps_plans) {
    schedule.overlapped = overlapped;
    schedule.keeps_plans = keeps_plans;
    schedule.memory = model.of(schedule, frame);
    return model.excess(schedule.memory) == 0;
  };
  if (frames > 1 && (fits(true, true) || fits(false, true))) return schedule;
  // A warm start lives in the channel's plan.
  if (fits(false, recipe.warm_start)) return schedule;
  return in_tiles(recipe, schedule, resources);
}

Recipe recipe_on(const Device& device, Recipe recipe, const Schedule& schedule) {
  recipe.options.device = device;
  recipe.options.overlap_transfers = schedule.overlapped && device.kind == DeviceKind::cuda;
  if (!schedule.tiles.empty()) {
    // A tile may happen to have the PSF's size, and the cores already cover only the crop.
    recipe.options.boundary = Boundary::pad;
    recipe.options.crop.reset();
    recipe.tiled_stack = schedule.frame;
  }
  return recipe;
}

}  // namespace rldecon::job
