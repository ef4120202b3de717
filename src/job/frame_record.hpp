#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rldecon/plan.hpp"
#include "src/job/recording.hpp"

namespace rldecon::job {

enum class FrameStatus {
  pending,
  done,
  /// An earlier run finished it.
  skipped,
  failed,
};

/// A frame of this run, and what became of it.
struct FrameRecord {
  Frame frame;
  /// Its place among the selected frames of all shards, and among this shard's.
  Index position = 0;
  Index row = 0;
  /// The file that holds its volume, if any does.
  std::string output;
  /// Known once its last channel has been read.
  io::FrameHash input_hash = 0;

  FrameStatus status = FrameStatus::pending;
  std::string error;
  Device device;
  /// The shape of its tiles, if it was done in tiles.
  std::optional<Shape> tile;
  bool warm_started = false;
  /// One for each channel.
  std::vector<RunResult> results;
  /// Its largest voxel, if that was too large for uint16 or a scale is being chosen.
  float peak = 0;
  /// Whether any voxel is stored as more than 0.
  bool lit = false;
  double read_seconds = 0;
  double compute_seconds = 0;
  double write_seconds = 0;
  /// The device's time on it, the sinks' reductions included.
  double busy_seconds = 0;
};

}  // namespace rldecon::job
