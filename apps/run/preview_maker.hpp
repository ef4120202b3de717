#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "src/job/frame_record.hpp"
#include "src/picture/projections.hpp"

namespace rldecon::app {

/// Gathers the projections of the first frame that a run finishes. Any thread may call.
class PreviewMaker {
 public:
  /// About the most memory that it takes.
  static std::size_t bytes(Index channels);

  void add(const job::FrameRecord& record, Index channel, Shape volume, Point corner,
           StackView box);

  /// If `record` is the frame being gathered and is done, returns the PNG, and gathers no more.
  /// `depth_aspect` is the depth spacing over the pixel size, or 0.
  std::optional<std::string> finish(const job::FrameRecord& record, double depth_aspect);

 private:
  std::mutex mutex_;
  std::optional<Index> frame_number_;
  std::vector<picture::Projections> channels_;
  bool drawn_ = false;
};

}  // namespace rldecon::app
