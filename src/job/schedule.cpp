#include "src/job/schedule.hpp"

#include <algorithm>
#include <utility>

#include "rldecon/error.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/host_memory.hpp"
#include "src/solver/kernel_part.hpp"

namespace rldecon::job {
namespace {

// The program, its libraries, their buffers and the threads' stacks: 20 MB measured, and as much
// again for other builds of the libraries.
constexpr std::size_t kProgramBytes = 40'000'000;

/// What making a plan takes on the host, beyond the finished plan.
Index planning_samples(const PlanSpec& spec, const Device& device, Shape region,
                       const PlanOutline& plan) {
  const Psf& psf = spec.first_solved();
  const Box part = spec.kernel_part(psf, region, plan.boundary);
  Index samples = std::max<Index>(plan.views, 1) * plan.grid.size() + part.shape.size() +
                  uncut_shape(psf.shape, part, psf.options).size();
  // A spectrum is read whole, and on another grid is also transformed back.
  if (psf.spectrum) samples += 3 * psf.spectrum->grid.size();
  if (spec.cache) samples += 3 * plan.grid.size();
  // The kernels are loaded before the plan takes the room for its frame and its estimate.
  if (device.kind == DeviceKind::cpu) {
    samples = std::max<Index>(0, samples - region.size() - plan.volume.size());
  }
  // Each of these is held as read, and once more spread over the frame.
  for (const auto& [name, image] : spec.images) {
    if (image.goes_with_frames()) samples += image.shape_within(region).size() + region.size();
  }
  return samples;
}

/// What a schedule takes, for regions of shape `region`: the whole frame, or a tile.
Memory memory_of(const PlanSpec& spec, const Schedule& schedule, Shape region,
                 const Resources& resources, const Sinks& sinks) {
  const Device& device = resources.devices.front();
  const PlanOutline plan = spec_on(device, spec, schedule).outline(region);
  const auto channels = static_cast<std::size_t>(spec.channels());
  const std::size_t frames = schedule.frames_in_flight() * (schedule.overlapped ? channels : 1);
  const std::size_t results = schedule.results_in_flight() * (schedule.overlapped ? channels : 1);

  // Reading goes through a plane of floats, and a plane of stored numbers or the reader's buffers.
  const std::size_t plane = float_bytes(schedule.frame.plane_size());
  std::size_t buffers = schedule.readers * (plane + std::max(plane, resources.reader_bytes)) +
                        frames * float_bytes(region.size());
  std::size_t plans = plan.bytes;
  for (const std::unique_ptr<Sink>& sink : sinks) {
    const SinkBytes bytes = sink->bytes(schedule.outline.volume, plan.volume, schedule.overlapped);
    plans += bytes.device;
    buffers += bytes.host + results * bytes.result;
  }
  if (schedule.keeps_plans) plans *= channels;
  buffers += float_bytes(planning_samples(spec, device, region, plan));
  for (const Psf& psf : spec.psfs) {
    if (plan.views > 0 && *psf.sparse && (*psf.sparse)->kernels)
      buffers += (*psf.sparse)->kernels->bytes();
  }
  if (std::holds_alternative<Automatic>(spec.options.background)) {
    // A mean for every 16 x 16 pixels of the whole frame, in a list that doubles as it grows.
    buffers += schedule.readers * float_bytes(3 * schedule.frame.size() / 256);
  }

  const std::size_t host = kProgramBytes + buffers * resources.devices.size();
  return device.kind == DeviceKind::cuda ? Memory{host, plans} : Memory{host + plans, 0};
}

/// By how much `memory` is over the limit, or 0.
std::size_t excess(const Memory& memory, const Memory& limit) {
  const auto over = [](std::size_t used, std::size_t most) { return used - std::min(used, most); };
  return std::max(over(memory.host, limit.host), over(memory.gpu, limit.gpu));
}

/// Light from a voxel reaches half the PSF's size, and comes back as far in each iteration.
Point default_margin(const PlanSpec& spec, Shape frame) {
  Point margin;
  for (const Psf& psf : spec.psfs) {
    const Shape size = spec.kernel_part(psf, frame, Boundary::pad).shape;
    margin = {std::max(margin.z, size.depth - 1), std::max(margin.y, size.height - 1),
              std::max(margin.x, size.width - 1)};
  }
  return margin;
}

[[noreturn]] void throw_does_not_fit(const Memory& needed, const Memory& limit,
                                     const std::string& advice) {
  const bool gpu = needed.gpu > limit.gpu;
  const std::size_t bytes = gpu ? needed.gpu : needed.host;
  throw OutOfMemory("out of memory: this needs " + describe_bytes(bytes) +
                        (gpu ? " on the GPU" : "") + ", and the limit is " +
                        describe_bytes(gpu ? limit.gpu : limit.host) + ".\n" + advice,
                    bytes);
}

Schedule in_tiles(const PlanSpec& spec, Schedule schedule, const Resources& resources,
                  const Sinks& sinks) {
  const Memory& limit = resources.limit;
  if (spec.model() != Model::volume) {
    throw_does_not_fit(schedule.memory, limit,
                       "Use fewer depths (--planes), a --support, or more memory.");
  }
  if (const std::string obstacle = obstacle_to_tiles(spec); !obstacle.empty()) {
    throw_does_not_fit(schedule.memory, limit,
                       "Tiles would need less, but cannot be used with " + obstacle + ".");
  }
  const Box wanted{schedule.outline.corner, schedule.outline.volume};
  schedule.keeps_plans = false;
  schedule.tiles = {{{{}, schedule.frame}, wanted}};
  const Point margin = resources.tile_margin.value_or(default_margin(spec, schedule.frame));
  const auto memory = [&](Shape region) {
    return memory_of(spec, schedule, region, resources, sinks);
  };
  const auto fits = [&](Shape region) { return excess(memory(region), limit) == 0; };
  const Tiling tiling = schedule.outline.boundary == Boundary::wrap
                            ? plan_wrapped_tiles(wanted, margin, fits)
                            : plan_tiles(schedule.frame, wanted, margin, fits);
  const Memory untiled = std::exchange(schedule.memory, memory(tiling.region));
  if (tiling.tiles.empty() && excess(schedule.memory, limit) >= excess(untiled, limit)) {
    throw_does_not_fit(untiled, limit,
                       "Tiles would need no less: crop the PSF, or allow more memory.");
  }
  if (tiling.tiles.empty()) {
    throw_does_not_fit(schedule.memory, limit,
                       "That is for the smallest tiles: crop the PSF, lower --tile-margin, or "
                       "allow more memory.");
  }
  schedule.tiles = tiling.tiles;
  return schedule;
}

/// Adds readers, of which all devices together have at most `most`, in the memory that is left.
Schedule with_readers(const PlanSpec& spec, Schedule schedule, Index frames,
                      const Resources& resources, const Sinks& sinks, int most) {
  // Frames so large that their readers would take more than this are slow to solve as well.
  constexpr std::size_t kMostAddedBytes = 1'000'000'000;
  const std::size_t limit = std::min(resources.limit.host, schedule.memory.host + kMostAddedBytes);
  const Index devices = std::ssize(resources.devices);
  // With few frames, one device's readers must not take them all.
  const Index wanted = std::min(divide_rounding_up(most, devices), frames / devices / 2);
  for (Schedule more = schedule; ++more.readers <= wanted; schedule = more) {
    more.memory = memory_of(spec, more, more.frame, resources, sinks);
    if (more.memory.host > limit) break;
  }
  return schedule;
}

}  // namespace

std::string obstacle_to_tiles(const PlanSpec& spec) {
  if (const SideImage* support = spec.image("support"); support && support->shape().depth > 1) {
    return "a 3D mask for --support (use one plane, or --crop)";
  }
  if (spec.warm_start) return "--warm-start";
  if (!spec.field_stop.empty()) return "--field-stop";
  for (const PlanSpec::Channel& channel : spec.by_channel) {
    if (!channel.background_grid.empty()) return "a grid for --background";
  }
  return spec.images.contains("init") ? "a volume for --init" : "";
}

Schedule choose_schedule(const PlanSpec& spec, Shape frame, Index frames,
                         const Resources& resources, const Sinks& sinks, int most_readers) {
  Schedule schedule{.frame = frame, .batch = spec.options.batch};
  const auto outline = [&] {
    return spec_on(resources.devices.front(), spec, schedule).outline(frame);
  };
  const auto fits = [&](Index batch, bool overlapped, bool keeps_plans) {
    schedule.batch = static_cast<int>(batch);
    schedule.overlapped = overlapped;
    schedule.keeps_plans = keeps_plans;
    schedule.memory = memory_of(spec, schedule, frame, resources, sinks);
    return excess(schedule.memory, resources.limit) == 0;
  };
  schedule.outline = outline();
  const Index most = spec.warm_start ? 1 : std::min<Index>(schedule.outline.batch, frames);
  const Index least = spec.options.batch > 0 ? most : 1;
  for (Index batch = most; frames > 1 && batch >= least; --batch) {
    // Batches of one size take less memory than full ones and a short one, and no longer.
    const Index even =
        std::max(divide_rounding_up(frames, divide_rounding_up(frames, batch)), least);
    if (fits(even, true, true))
      return with_readers(spec, schedule, frames, resources, sinks, most_readers);
    if (fits(even, false, true)) return schedule;
  }
  // A warm start lives in the channel's plan.
  if (fits(least, false, spec.warm_start)) return schedule;
  if (least > 1)
    throw_does_not_fit(schedule.memory, resources.limit, "Use a smaller --batch, or leave it out.");
  if (schedule.outline.views > 0 && spec.options.views == Views::automatic) {
    const Schedule on_views = schedule;
    schedule.forgoes_views = true;
    schedule.outline = outline();
    if (fits(1, false, spec.warm_start)) return schedule;
    if (excess(on_views.memory, resources.limit) < excess(schedule.memory, resources.limit))
      schedule = on_views;
  }
  return in_tiles(spec, schedule, resources, sinks);
}

PlanSpec spec_on(const Device& device, PlanSpec spec, const Schedule& schedule) {
  spec.options.device = device;
  spec.options.batch = schedule.batch;
  if (schedule.forgoes_views) spec.options.views = Views::off;
  spec.options.overlap_uploads = schedule.overlapped;
  spec.options.overlap_transfers &= schedule.overlapped;
  if (!schedule.tiles.empty()) {
    // A tile may happen to have the PSF's size, and the cores already cover only the crop.
    spec.options.boundary = Boundary::pad;
    spec.options.crop.reset();
    spec.tiled_stack = schedule.frame;
  }
  return spec;
}

}  // namespace rldecon::job
