#include "src/job/sinks/opening.hpp"

#include "src/formats/folder.hpp"
#include "src/job/output_names.hpp"

namespace rldecon::job {

bool OutputNames::try_take(const std::filesystem::path& file) {
  output::refuse_input_as_output(file, setup_.inputs.other_files);
  output::refuse_input_as_output(file, setup_.inputs.recording.files());
  return taken_.insert(file);
}

void OutputNames::take(const std::filesystem::path& file) {
  for (const char* suffix : {"", ".partial", ".journal", ".state"}) {
    if (!try_take(file.string() + suffix))
      throw InputError(file.string() + suffix + ": two outputs have this name");
  }
  // The folder of the volumes, and those above it, are made when the run begins.
  const auto full = [](const std::filesystem::path& path) {
    return (std::filesystem::absolute(path) / "").lexically_normal().string();
  };
  const std::string& volumes = setup_.job.output;
  const std::string folder = full(std::filesystem::absolute(file).parent_path());
  if (output::is_present(folder) || !is_folder_name(volumes) || !full(volumes).starts_with(folder))
    io::check_writable(file, true);
}

Json state_remarks(const Work& work, Shape shape) {
  return {{"frame_count", work.records.size()},
          {"channels", work.setup.inputs.spec.channels()},
          {"shape", json_of(shape)}};
}

std::unique_ptr<output::SideFile> open_sinks(Work& work, FrameSurvey& survey) {
  const Job& job = work.setup.job;
  OutputNames names(work.setup);
  for (const std::string& name : {is_folder_name(job.output) ? "" : job.output, job.projections,
                                  job.traces, job.summary, job.preview, job.report}) {
    if (!name.empty()) names.take(name);
  }
  if (!job.preview.empty() && io::lower_case_extension(job.preview) != ".png")
    throw InputError("--preview " + job.preview + ": the name must end in .png");
  // The volumes come first, since a frame that they refuse must reach no other.
  if (!work.records.empty()) {
    if (!job.output.empty()) work.sinks.push_back(open_volumes(work, survey, names));
    if (!job.projections.empty()) work.sinks.push_back(open_projections(work, survey));
    if (!job.traces.empty()) work.sinks.push_back(open_traces(work, survey));
    if (!job.summary.empty()) work.sinks.push_back(open_summary(work, survey));
  }
  using Others = output::SideFile::Others;
  Others others = Others::fresh;
  for (const auto& sink : work.sinks) {
    sink->output().check();
    const output::Resumption& plan = sink->output().plan();
    if (!plan.kept.empty())
      others = std::max(others, plan.replaces ? Others::replaced : Others::continued);
  }

  const auto side_file = [&](const std::string& name, output::SideFile::Kind kind) {
    // A report lists its inputs, but a preview has only a fingerprint to tell them by.
    const bool lists_frames = kind == output::SideFile::Kind::preview;
    auto file = std::make_unique<output::SideFile>(
        wanted_output(work.setup, survey,
                      {name, Json::object(), Json::object(), lists_frames, true}),
        kind, others, work.monitor);
    file->check();
    return file;
  };
  try {
    if (!job.preview.empty() && !work.records.empty())
      work.sinks.push_back(
          open_preview(work, side_file(job.preview, output::SideFile::Kind::preview)));
  } catch (const InputError&) {
    // Earlier releases' previews do not say whose they are, and their runs must resume.
    if (!job.resume) throw;
    work.monitor.warn(job.preview +
                      " is kept, as it is not known to be this run's. Delete it to have it drawn.");
  }
  return job.report.empty() ? nullptr : side_file(job.report, output::SideFile::Kind::report);
}

}  // namespace rldecon::job
