#pragma once

#include <optional>
#include <vector>

#include "apps/frame/json.hpp"
#include "apps/run/settings.hpp"
#include "src/batch/outputs.hpp"
#include "src/batch/schedule.hpp"

namespace rldecon::app {

/// The frames of one shape that are still to be done.
struct FrameGroup {
  batch::Schedule schedule;
  std::vector<batch::FrameRecord*> records;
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
  [[nodiscard]] io::VoxelSize voxel_size(const batch::Frame& frame) const;
  /// What each frame of a group adds to the disk, before compression.
  [[nodiscard]] std::uint64_t frame_bytes(const FrameGroup& group) const;
  [[nodiscard]] std::uint64_t disk_bytes() const;
  [[nodiscard]] Index count(batch::FrameStatus status) const;

  const RunSettings& settings;
  batch::FileSet other_inputs;
  batch::Recipe recipe;
  batch::Recording recording;
  /// The frames that --frames picks, of all shards.
  std::vector<batch::Frame> selected;
  /// This shard's frames. If there are none, there are no outputs either.
  std::vector<batch::FrameRecord> records;
  std::vector<DeviceChoice> devices;
  batch::Resources resources;
  Json parameters;
  std::optional<batch::Outputs> outputs;
  std::vector<FrameGroup> groups;

 private:
  void select_frames();
  void choose_resources();
  [[nodiscard]] batch::OutputKind output_kind() const;
  [[nodiscard]] PlanOutline checked_outline(const batch::Input& input) const;
  void plan_outputs(batch::OutputKind kind, Shape volume);
  void check_extra_outputs() const;
  void group_frames(const batch::Input& usual);
};

}  // namespace rldecon::app
