#pragma once

#include "src/base/monitor.hpp"
#include "src/options/job.hpp"

namespace rldecon::job {

/// How a run ended.
struct Outcome {
  /// "done", "failed", "interrupted" or "error".
  std::string status = "done";
  std::string error;
  double setup_seconds = 0;
  double total_seconds = 0;
  /// Both leave out the set-up.
  double frames_per_second = 0;
  double device_busy = 0;
};

/// Does all of a job. A frame that is bad fails alone, unless it is the only one. Anything else is
/// thrown, Cancelled too, once what has been computed is stored for --resume.
Outcome run(Job job, const Progress& progress);

}  // namespace rldecon::job
