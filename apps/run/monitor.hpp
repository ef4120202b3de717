#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "apps/run/assignment.hpp"
#include "apps/run/preview_maker.hpp"
#include "apps/run/progress.hpp"
#include "src/job/pipeline.hpp"

namespace rldecon::app {

/// How a group of frames came to be run.
struct PlanRecord {
  job::Schedule schedule;
  std::vector<EngineInfo> engines;
  Point psf_origin;
};

/// Tells the user how a run is going, and draws its preview.
class Monitor final : public job::Observer {
 public:
  explicit Monitor(const Assignment& assignment);

  void planned(const job::Schedule& schedule, const std::vector<EngineInfo>& engines,
               Point psf_origin) override;
  void advanced(double frames) override { progress_.advance(frames); }
  void produced(const job::FrameRecord& record, Index channel, Shape volume, Point corner,
                StackView box) override;
  void finished(const job::FrameRecord& record) override;
  [[nodiscard]] bool wants_to_stop() const override;

  [[nodiscard]] const std::vector<PlanRecord>& plans() const { return plans_; }
  /// When the first plan was ready.
  [[nodiscard]] std::chrono::steady_clock::time_point ready() const { return ready_; }

 private:
  void warn_if_blank(const job::FrameRecord& record);

  const Assignment* assignment_;
  Progress progress_;
  PreviewMaker preview_;
  /// The numbers of the frames under way that have a voxel stored as more than 0.
  std::set<Index> lit_frames_;
  std::mutex lit_mutex_;
  bool told_of_blank_ = false;
  std::vector<PlanRecord> plans_;
  std::chrono::steady_clock::time_point ready_ = std::chrono::steady_clock::now();
};

/// "12 tiles of [64, 200, 200]".
std::string describe_tiles(const job::Schedule& schedule);

}  // namespace rldecon::app
