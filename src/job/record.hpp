#pragma once

#include <string>

#include "src/job/frame_survey.hpp"
#include "src/job/setup.hpp"

// What outputs and reports record of how they were made. A key is its option's name.
namespace rldecon::job {

/// All that decides the numbers in a volume. Files stand for their content, not their names.
Json run_parameters(const Job& job, const PlanSpec& spec);

/// The names of the files that run_parameters has the hashes of.
Json file_names(const PlanSpec& spec, const std::function<std::string(const std::string&)>& shown);

/// For a run without --psf, how each channel's was made.
Json psf_recipes(const PlanSpec& spec);

/// Tells one list of frames from another, by file name alone, so that a recording can be resumed
/// from another folder or machine.
Json describe_selection(const Recording& recording, std::span<const Frame> frames);

/// Throws InputError if the run is not what Job::expected_parameters says.
void require_expected(const Setup& setup);

/// The shard's part of the selected frames.
std::span<const Frame> own_frames(const Setup& setup);

struct OutputKind {
  std::filesystem::path path;
  /// What decides it besides the volumes. Null for the volumes themselves; all others are float32.
  Json own;
  /// What else it records.
  Json remarks = Json::object();
  /// Whether its record is of a list of frames.
  bool is_one_file = true;
  /// Whether all shards write it, so that it has the record of a run without shards.
  bool is_shared = false;
};

/// The shard must have a frame. `setup` and `survey` must outlive the result.
output::Wanted wanted_output(const Setup& setup, FrameSurvey& survey, const OutputKind& kind);

/// Completes the record of a file that holds only this frame, from `corner` on.
void describe_frame(const Setup& setup, const FrameRecord& record, Point corner,
                    io::WriteOptions& options);

}  // namespace rldecon::job
