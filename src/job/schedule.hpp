#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "src/job/planner/plan_spec.hpp"
#include "src/job/sinks/sink.hpp"
#include "src/job/tiling.hpp"

namespace rldecon::job {

/// Memory in bytes. On the CPU a plan counts as host memory.
struct Memory {
  std::size_t host = 0;
  /// On each GPU.
  std::size_t gpu = 0;
};

/// What there is to work with.
struct Resources {
  /// The CPU, or any number of GPUs. None is automatic.
  std::vector<Device> devices;
  Memory limit{SIZE_MAX, SIZE_MAX};
  /// How far a tile reaches past its core. Unset, it follows from the PSF's size.
  std::optional<Point> tile_margin;
  /// What the readers of the frames, the PSFs and the side images hold.
  std::size_t reader_bytes = 0;
};

/// How frames of one shape go through the memory that there is.
struct Schedule {
  Shape frame;
  /// Of the whole frame, even if it is tiled.
  PlanOutline outline;
  /// Whether reading and writing overlap computing, which takes spare frames and volumes.
  bool overlapped = false;
  /// Whether each channel keeps its plan, or all take turns in the room of one.
  bool keeps_plans = false;
  /// Empty if the frame is done whole.
  std::vector<Tile> tiles;
  Memory memory;
  /// How many frames are solved together.
  int batch = 1;
  /// With overlap, the threads that read each device's frames.
  int readers = 1;
  /// Set if views would be faster, but do not fit.
  bool forgoes_views = false;

  /// Whether every channel's volume of a frame is on the device at once.
  [[nodiscard]] bool holds_frames(Index channels) const {
    return tiles.empty() && (keeps_plans || channels == 1);
  }
  /// With overlap, the next batch is read while one is solved, and every reader has a frame.
  [[nodiscard]] int frames_in_flight() const {
    return overlapped ? batch + std::max(batch, readers) : batch;
  }
  /// With overlap, a batch's results are stored while the next is solved, and one more keeps a GPU
  /// busy.
  [[nodiscard]] int results_in_flight() const { return overlapped ? batch + 1 : 1; }
};

/// What keeps `spec` from being done in tiles, or nothing.
std::string obstacle_to_tiles(const PlanSpec& spec);

/// The fastest way to do `frames` frames that fits. Throws InputError, and OutOfMemory with the
/// least that would do.
Schedule choose_schedule(const PlanSpec& spec, Shape frame, Index frames,
                         const Resources& resources, const Sinks& sinks, int most_readers);

/// `spec` as one device runs it under `schedule`.
PlanSpec spec_on(const Device& device, PlanSpec spec, const Schedule& schedule);

}  // namespace rldecon::job
