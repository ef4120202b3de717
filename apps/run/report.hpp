#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "apps/run/monitor.hpp"

namespace rldecon::app {

/// How a run ended.
struct Outcome {
  /// "done", "failed", "interrupted" or "error".
  std::string status;
  std::string error;
  double setup_seconds = 0;
  double total_seconds = 0;
};

/// Writes the report's JSON in pieces, so that a long recording's is never in memory whole.
void write_report(const Assignment& assignment, const std::vector<PlanRecord>& plans,
                  const Outcome& outcome, const std::function<void(std::string_view)>& write);

/// Says what was written, and warns of clipping.
void tell_outcome(const Assignment& assignment, const Outcome& outcome);

/// Prints what the run would write and take, as text or as JSON.
void print_dry_run(const Assignment& assignment);

}  // namespace rldecon::app
