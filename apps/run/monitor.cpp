#include "apps/run/monitor.hpp"

#include <algorithm>
#include <utility>

#include "apps/cli/interrupt.hpp"
#include "src/io/atomic_file.hpp"

namespace rldecon::app {

Monitor::Monitor(const Assignment& assignment)
    : assignment_(&assignment), progress_(assignment.count(job::FrameStatus::pending)) {}

void Monitor::planned(const job::Schedule& schedule, const std::vector<EngineInfo>& engines,
                      Point psf_origin) {
  PlanRecord plan{schedule, engines, psf_origin};
  for (std::size_t lane = 0; lane < engines.size(); ++lane) {
    // The plans were handed a device that was already chosen.
    plan.engines[lane].device = assignment_->devices[lane];
    if (plans_.empty()) say("device: " + describe(plan.engines[lane]));
  }
  if (plans_.empty()) {
    ready_ = std::chrono::steady_clock::now();
    if (std::holds_alternative<Automatic>(assignment_->recipe.psfs.front().options.origin)) {
      note("the PSF's origin was found at z, y, x = " + json_text(json_of(psf_origin), -1));
    }
  }
  if (!schedule.tiles.empty()) {
    note("to fit in memory, " + to_string(schedule.frame) + " is done in " +
         describe_tiles(schedule));
  }
  plans_.push_back(std::move(plan));
  progress_.begin();
}

void Monitor::produced(const job::FrameRecord& record, Index channel, Shape volume, Point corner,
                       StackView box) {
  if (!assignment_->settings.preview.empty()) preview_.add(record, channel, volume, corner, box);
  const io::WriteOptions& write = assignment_->settings.write;
  const double zero = write.type == io::OutputType::uint16 ? 0.5 / write.scale : 0;
  if (std::ranges::all_of(box.samples(), [zero](float voxel) { return voxel <= zero; })) return;
  const std::scoped_lock lock(lit_mutex_);
  lit_frames_.insert(record.frame.number);
}

/// Only the first blank volume is told of: a recording may begin with the shutter closed.
void Monitor::warn_if_blank(const job::FrameRecord& record) {
  const std::scoped_lock lock(lit_mutex_);
  const bool lit = lit_frames_.erase(record.frame.number) > 0;
  if (lit || record.status != job::FrameStatus::done || std::exchange(told_of_blank_, true)) return;
  warn(assignment_->recording.describe(record.frame) + ": its volume is 0 everywhere. Unless " +
       "the frame is dark, check --background, --saturation, --mask and --scale.");
}

void Monitor::finished(const job::FrameRecord& record) {
  progress_.count_finished_frame();
  // A lone frame's failure is the command's own error.
  if (record.status == job::FrameStatus::failed && assignment_->selected.size() > 1) {
    print_error(record.error);
  }
  warn_if_blank(record);
  const RunSettings& settings = assignment_->settings;
  if (settings.preview.empty()) return;
  const io::VoxelSize voxel = assignment_->voxel_size(record.frame);
  if (const auto png = preview_.finish(record, voxel.z && voxel.x ? *voxel.z / *voxel.x : 0)) {
    io::write_file(settings.preview, *png, settings.replaces_extras());
  }
}

bool Monitor::wants_to_stop() const { return interrupted(); }

std::string describe_tiles(const job::Schedule& schedule) {
  return counted(std::ssize(schedule.tiles), "tile") + " of " +
         to_string(schedule.tiles.front().region.shape);
}

}  // namespace rldecon::app
