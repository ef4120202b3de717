#pragma once

#include <optional>
#include <vector>

#include "apps/cli/json.hpp"
#include "apps/run/settings.hpp"
#include "src/job/outputs.hpp"
#include "src/job/schedule.hpp"

namespace rldecon::app {

/// The frames of one shape that are still to be done.
struct FrameGroup {
  job::Schedule schedule;
  std::vector<job::FrameRecord*> records;
};

/// What a run is to do, with everything checked that can be without computing. Making one changes
/// nothing on disk. Throws InputError, DeviceError and OutOfMemory.
class Assignment {
 public:
  explicit Assignment(const RunSettings& given);
  Assignment(const Assignment&) = delete;
  Assignment& operator=(const Assignment&) = delete;
  ~Assignment() = default;

  /// In micrometres, for the volumes of this frame's input.
  [[nodiscard]] io::VoxelSize voxel_size(const job::Frame& frame) const;
  /// What each frame of a group adds to the disk, before compression.
  [[nodiscard]] std::uint64_t frame_bytes(const FrameGroup& group) const;
  [[nodiscard]] std::uint64_t disk_bytes() const;
  [[nodiscard]] Index count(job::FrameStatus status) const;

  const RunSettings& settings;
  job::FileSet other_inputs;
  job::Recipe recipe;
  job::Recording recording;
  /// The frames that --frames picks, of all shards.
  std::vector<job::Frame> selected;
  /// This shard's frames. If there are none, there are no outputs either.
  std::vector<job::FrameRecord> records;
  std::vector<DeviceChoice> devices;
  job::Resources resources;
  Json parameters;
  std::optional<job::Outputs> outputs;
  std::vector<FrameGroup> groups;

 private:
  void select_frames();
  void choose_resources();
  [[nodiscard]] job::OutputKind output_kind() const;
  [[nodiscard]] PlanOutline checked_outline(const job::Input& input) const;
  void plan_outputs(job::OutputKind kind, Shape volume);
  void check_extra_outputs() const;
  void group_frames(const job::Input& usual);
};

}  // namespace rldecon::app
