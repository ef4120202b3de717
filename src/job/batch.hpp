#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <vector>

#include "src/job/choosing/choices.hpp"
#include "src/job/schedule.hpp"
#include "src/job/sinks/sink.hpp"
#include "src/options/json.hpp"

namespace rldecon::job {

/// The frames of one shape that are still to be done.
struct FrameGroup {
  Schedule schedule;
  std::vector<FrameRecord*> records;
  /// Known once every device has its first plan.
  std::vector<EngineInfo> engines;
  Point psf_origin;
};

/// A job with its inputs open, and everything checked that can be without computing. Making one
/// changes nothing on disk. Throws InputError, DeviceError and OutOfMemory.
class Batch {
 public:
  Batch(Job given, Monitor& its_monitor);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() = default;

  [[nodiscard]] Index count(FrameStatus status) const;
  [[nodiscard]] bool writes_folder() const;
  /// Whether all shards write their frames into this one recording.
  [[nodiscard]] bool shards_share(const std::filesystem::path& output) const;
  /// Whether each frame's volume has a file of its own, which records the frame's hash.
  [[nodiscard]] bool writes_file_a_frame() const;
  /// In micrometres, for the volumes of this frame's input.
  [[nodiscard]] io::VoxelSize voxel_size(const Frame& frame) const;
  /// The seconds from one frame of the inputs to the next, if that is known.
  [[nodiscard]] std::optional<double> frame_interval() const;
  /// Of the frame's samples, or empty if they cannot be read, which shows if it is to be done.
  [[nodiscard]] std::string hash_if_readable(const Frame& frame) const;
  /// Throws InputError if `file` is an input, or another output has its name.
  void claim_output(const std::filesystem::path& file);
  /// For `choose`: resamples the PSFs if the job says so, and checks them against the frames.
  void fit_psfs();

  Job job;
  Monitor& monitor;
  /// CUDA takes a second to start, which it does while the inputs are read.
  std::future<std::vector<DeviceChoice>> starting_devices;
  /// What the run reads besides the frames, and what it writes.
  FileSet other_inputs{FileSet::kWatched};
  FileSet outputs;
  PlanSpec spec;
  Recording recording;
  /// The frames that --frames picks, of all shards.
  std::vector<Frame> selected;
  /// This shard's frames. If there are none, there are no sinks either.
  std::vector<FrameRecord> records;
  /// The input whose shape most frames have, the shape of its volumes, and their place in a frame.
  const Input* usual = nullptr;
  Shape volume;
  Point corner;
  Choices choices;
  Json parameters;
  std::vector<DeviceChoice> devices;
  Resources resources;
  std::vector<std::unique_ptr<Sink>> sinks;
  std::vector<FrameGroup> groups;
  /// When the first plan was ready.
  std::optional<std::chrono::steady_clock::time_point> ready;
  mutable std::atomic_flag told_of_blank;

 private:
  void select_frames();
  void choose_resources();
  void resample_psfs();
  void require_images_fit(const Input& input) const;
  /// The first checks the input against the PSFs and the images that go with it, and the second the
  /// images that go with its volumes too.
  [[nodiscard]] PlanOutline fitted_outline(const Input& input) const;
  [[nodiscard]] PlanOutline checked_outline(const Input& input) const;
  void open_sinks();
  void group_frames();

  mutable FrameReader reader_{recording};
  mutable std::map<Index, std::string> hashes_;
};

}  // namespace rldecon::job
