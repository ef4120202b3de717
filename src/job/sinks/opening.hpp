#pragma once

#include "src/job/record.hpp"
#include "src/job/work.hpp"
#include "src/output/side_file.hpp"

// Makes a run's sinks, and writes nothing. Each throws InputError if its output is an input or
// another output, or cannot have that name.
namespace rldecon::job {

/// The names that a run's outputs have taken.
class OutputNames {
 public:
  explicit OutputNames(const Setup& setup) : setup_(setup) {}

  /// Throws InputError if `file` is an input. False if another output has its name.
  bool try_take(const std::filesystem::path& file);
  /// For an output that the user named: this throws InputError unless it can be written there.
  void take(const std::filesystem::path& file);

 private:
  const Setup& setup_;
  output::FileSet taken_;
};

/// Gives the frames the names of their files too.
std::unique_ptr<Sink> open_volumes(Work& work, FrameSurvey& survey, OutputNames& names);
std::unique_ptr<Sink> open_projections(const Work& work, FrameSurvey& survey);
std::unique_ptr<Sink> open_summary(const Work& work, FrameSurvey& survey);
std::unique_ptr<Sink> open_traces(const Work& work, FrameSurvey& survey);
std::unique_ptr<Sink> open_preview(const Work& work, std::unique_ptr<output::SideFile> file);

/// Fills in the work's sinks, checks them against what is on disk, and gives its report, if any.
std::unique_ptr<output::SideFile> open_sinks(Work& work, FrameSurvey& survey);

/// What a state file records of each frame's result.
Json state_remarks(const Work& work, Shape shape);

}  // namespace rldecon::job
