#include "src/job/run.hpp"

#include <chrono>

#include "src/base/stack_checks.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/formats/json.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/output_names.hpp"
#include "src/job/pipeline.hpp"
#include "src/job/report.hpp"
#include "src/job/scale.hpp"
#include "src/job/series.hpp"
#include "src/job/sinks/opening.hpp"

namespace rldecon::job {
namespace {

using Clock = std::chrono::steady_clock;

/// Refuses options that contradict each other, and fills in what follows from several.
void check_job(Job& job, Monitor& monitor) {
  const bool uint16 = job.write.type == io::OutputType::uint16;
  require(!job.images.empty(), "a run needs an image");
  require(job.side_images.contains("labels") != job.traces.empty(),
          "--labels and --traces each need the other");
  require(!job.output.empty() || !job.projections.empty() || !job.summary.empty() ||
              !job.traces.empty(),
          "there is nothing to write: give --output, --projections, --summary or --traces");
  require(!job.output.empty() || (!uint16 && job.format.empty()),
          "--dtype and --format are for the volumes of --output; other outputs are float32");
  require(!job.given.contains("scale") || uint16,
          "--scale needs --dtype uint16: float32 volumes are never rescaled");
  require(!job.resume || !job.write.overwrite,
          "--resume keeps finished frames and --overwrite replaces them: give only one");
  if (job.options.cuda_engine != CudaEngine::automatic && job.devices.front() == Device{}) {
    job.devices = {{DeviceKind::cuda, 0}};
  }
  // A shell completes the name of a store with a slash, as it does a folder's.
  for (std::string* output : {&job.output, &job.projections, &job.summary, &job.traces}) {
    const std::filesystem::path folder = std::filesystem::path(*output).parent_path();
    if (!output->ends_with('/') || !io::zarr::has_store_name(folder)) continue;
    if (io::zarr::is_store(folder)) {
      *output = folder;
    } else {
      monitor.warn(*output + " is a folder of files. For one OME-Zarr store, leave out the slash.");
    }
  }
  job.write.threads = job.options.threads;
}

Outcome conclude(const Work& work, output::SideFile* report, Clock::time_point begun,
                 Outcome outcome) {
  const auto seconds_to = [&](Clock::time_point time) {
    return std::chrono::duration<double>(time - begun).count();
  };
  outcome.total_seconds = seconds_to(Clock::now());
  outcome.setup_seconds = work.ready ? seconds_to(*work.ready) : outcome.total_seconds;
  if (const double working = outcome.total_seconds - outcome.setup_seconds; working > 0) {
    outcome.frames_per_second = static_cast<double>(count(work, FrameStatus::done)) / working;
    for (const FrameRecord& record : work.records) outcome.device_busy += record.busy_seconds;
    outcome.device_busy /= working * static_cast<double>(work.setup.devices.size());
  }
  tell_outcome(work, outcome);
  if (work.setup.job.json) write_report(work, outcome, work.monitor.progress().print);
  if (report != nullptr)
    report->write([&](const auto& append) { write_report(work, outcome, append); });
  return outcome;
}

/// A run that got nowhere leaves an earlier report as it was.
void conclude_stopped(const Work& work, output::SideFile* report, Clock::time_point begun,
                      const Outcome& outcome) {
  if (work.setup.inputs.selected.size() == 1 || !work.ready) return;
  try {
    conclude(work, report, begun, outcome);
  } catch (const Error& error) {
    // What stopped the run matters more, and may be the same full disk.
    work.monitor.warn(error.what());
  }
}

/// The run's volumes need a smaller scale than it began with.
struct ScaleTooLarge {
  double needed;
};

void do_frames(Work& work) {
  process_frames(work);
  work.open_outputs();
  float peak = 0;
  for (const FrameRecord& record : work.records) peak = std::max(peak, record.peak);
  if (peak > 0 && may_lower_scale(work.setup)) throw ScaleTooLarge{scale_for(peak)};
  if (work.setup.inputs.selected.size() == 1 && count(work, FrameStatus::failed) == 1)
    throw InputError(work.records.front().error);
}

void list_own_frames(Work& work) {
  const Index first = work.setup.job.shard.begin(std::ssize(work.setup.inputs.selected));
  work.records.reserve(own_frames(work.setup).size());
  for (const Frame& frame : own_frames(work.setup))
    work.records.push_back({frame, first + std::ssize(work.records), std::ssize(work.records)});
}

/// The steps of a run. Nothing is touched until the outputs are opened.
Outcome attempt_run(const Job& job, Monitor& monitor, Clock::time_point begun) {
  const Setup setup = set_up(job, monitor);
  FrameSurvey survey(setup.inputs, monitor);
  Work work{setup, monitor};
  list_own_frames(work);
  const std::unique_ptr<output::SideFile> report = open_sinks(work, survey);
  const auto each_output = [&](void (output::Output::*step)()) {
    for (const auto& sink : work.sinks) (sink->output().*step)();
    if (report) ((*report).*step)();
  };

  if (!job.dry_run) each_output(&output::Output::claim);
  schedule_frames(work);
  if (job.dry_run || job.only_marks_overwrite) {
    if (!job.dry_run) each_output(&output::Output::mark_overwrite);
    print_dry_run(work);
    return {};
  }
  for (const auto& sink : work.sinks) sink->check_room();
  survey.close();
  work.open_outputs = [&, is_open = false]() mutable {
    if (!std::exchange(is_open, true)) each_output(&output::Output::open);
    survey.close();
  };
  try {
    each_output(&output::Output::mark_overwrite);
    do_frames(work);
    for (const auto& sink : work.sinks) sink->output().publish();
    monitor.conclude();
  } catch (const Cancelled&) {
    conclude_stopped(work, report.get(), begun, {"interrupted"});
    throw;
  } catch (const std::exception& error) {
    if (dynamic_cast<const InputError*>(&error) != nullptr) each_output(&output::Output::withdraw);
    conclude_stopped(work, report.get(), begun, {"error", error.what()});
    throw;
  }
  return conclude(work, report.get(), begun,
                  {count(work, FrameStatus::failed) > 0 ? "failed" : "done"});
}

bool may_choose_nothing(const Job& job) {
  return job.to_choose.empty() && !job.given.contains("auto");
}

/// Gives the job what an earlier run chose in its place. False if that could not help.
bool take_earlier_choices(Job& job, const nlohmann::json& parameters) {
  const double scale = io::json_member(parameters, "scale", 1.0);
  const bool takes_scale =
      !job.settled_scale && !parameters.contains("output") && could_choose(job, scale);
  const auto choices = io::json_member(parameters, "choices", std::map<std::string, std::string>());
  // A run that chose nothing goes on that way, unless this one asks for choices in so many words.
  const bool takes_choices =
      (job.automatic || !job.to_choose.empty()) &&
      (choices.empty() ? !job.earlier_choices && may_choose_nothing(job)
                       : job.earlier_choices.value_or(decltype(choices)()).empty());
  if (takes_scale) job.settled_scale = scale;
  if (takes_choices) job.earlier_choices = choices;
  return takes_scale || takes_choices;
}

/// Whether a folder that is resumed may hold a file for each slice of what is now a z-stack, under
/// names that this run would not look at.
bool may_rename_files(Job job, Monitor& monitor) {
  if (!job.resume || job.earlier_choices || !is_to_choose(job, "model") ||
      !is_folder_name(job.output) || !std::filesystem::exists(job.output))
    return false;
  choose_reading(job, monitor);
  return job.options.psf.model == Model::volume;
}

/// Today's choices may refuse the inputs of a run that was begun with others or with none. Returns
/// the parameters that its outputs record, if it has begun.
std::optional<nlohmann::json> parameters_begun_with(Job job, const Progress& progress) try {
  job.earlier_choices.emplace();
  job.trusts_psf_order = true;
  job.options.warn = job.options.warn_of_frame = nullptr;
  Monitor quiet({.advance = progress.advance});
  // Labels or a start may be for a box that was chosen. A crop of their size gets past that, to the
  // record.
  Job scratch = job;
  const Inputs inputs = open_inputs(scratch, quiet);
  for (const auto& [option, image] : inputs.spec.images) {
    const Shape shape{1, image.shape().height, image.shape().width};
    if (!image.goes_with_frames() && !inputs.spec.has_support() && !job.options.crop &&
        shape.plane_size() < inputs.usual.dimensions.volume.plane_size())
      job.options.crop = Box{{}, shape};
  }
  const Setup setup = set_up(job, quiet);
  FrameSurvey survey(setup.inputs, quiet);
  Work work{setup, quiet};
  list_own_frames(work);
  open_sinks(work, survey);
  const auto is_new = [](const auto& sink) { return sink->output().plan().kept.empty(); };
  if (std::ranges::all_of(work.sinks, is_new)) return std::nullopt;
  return nlohmann::json::object();
} catch (const output::OtherParameters& earlier) {
  return io::parse_json_object(earlier.parameters);
} catch (const InputError&) {
  return std::nullopt;
}

Outcome run_checked(Job job, const Progress& progress) {
  const Clock::time_point begun = Clock::now();
  const cuda::KeepCurrentGpu keep;
  Monitor monitor(progress);
  job.options.warn = [&monitor](const std::string& line) { monitor.warn(line); };
  job.options.warn_of_frame = job.options.warn;
  const auto goes_on_as_begun = [&] {
    const std::optional<nlohmann::json> earlier = parameters_begun_with(job, progress);
    return earlier && take_earlier_choices(job, *earlier);
  };
  while (true) {
    try {
      if (may_rename_files(job, monitor)) goes_on_as_begun();
      return attempt_run(job, monitor, begun);
    } catch (const output::OtherParameters& earlier) {
      // A sampled frame may have been mended since they were made, or the recording have grown.
      if (!take_earlier_choices(job, io::parse_json_object(earlier.parameters))) throw;
      monitor.note("trying the choices that the outputs were begun with");
    } catch (const InputError&) {
      if (!job.resume || !job.automatic || job.earlier_choices || !goes_on_as_begun()) throw;
      monitor.note("trying the choices that the outputs were begun with");
    } catch (const ScaleTooLarge& scale) {
      monitor.note(
          fmt::format("to fit uint16, the volumes are done again with --scale {}", scale.needed));
      job.settled_scale = scale.needed;
      job.replaces_volumes = true;
      monitor.expect(0);
    }
  }
}

}  // namespace

Outcome run(Job job, const Progress& progress) {
  Monitor monitor(progress);
  check_job(job, monitor);
  return run_by_optics(job, progress, run_checked);
}

}  // namespace rldecon::job
