#pragma once

#include "src/job/run.hpp"
#include "src/job/work.hpp"
#include "src/verify/statistics.hpp"

// What a run tells of itself, as JSON and in words.
namespace rldecon {

Json json_of(const verify::Summary& summary);

}  // namespace rldecon

namespace rldecon::job {

/// Writes the report's JSON in pieces, so that a long recording's is never in memory whole.
void write_report(const Work& work, const Outcome& outcome,
                  const std::function<void(std::string_view)>& write);

/// Says what a group's frames are about to run on.
void tell_plans(const Work& work, const FrameGroup& group);

/// Says what was written.
void tell_outcome(const Work& work, const Outcome& outcome);

/// Prints what the run would write and take, as text or as JSON.
void print_dry_run(const Work& work);

}  // namespace rldecon::job
