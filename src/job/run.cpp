#include "src/job/run.hpp"

#include <chrono>

#include "src/base/stack_checks.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/pipeline.hpp"
#include "src/job/report.hpp"

namespace rldecon::job {
namespace {

using Clock = std::chrono::steady_clock;

/// Refuses options that contradict each other, and fills in what follows from several.
void settle(Job& job, Monitor& monitor) {
  const bool uint16 = job.write.type == io::OutputType::uint16;
  require(!job.images.empty() && !job.psfs.empty(), "a run needs an image and a --psf");
  require(job.side_images.contains("labels") != job.traces.empty(),
          "--labels and --traces each need the other");
  require(!job.output.empty() || !job.projections.empty() || !job.summary.empty() ||
              !job.traces.empty(),
          "there is nothing to write: give --output, --projections, --summary or --traces");
  require(!job.output.empty() || (!uint16 && job.format.empty()),
          "--dtype and --format are for the volumes of --output; other outputs are float32");
  require(!job.given.contains("scale") || uint16,
          "--scale needs --dtype uint16: float32 volumes are never rescaled");
  require(!job.write.resume || !job.write.overwrite,
          "--resume keeps finished frames and --overwrite replaces them: give only one");
  if (job.options.views == Views::on) {
    for (Device& device : job.devices) {
      device =
          device_for({.device = device, .cuda_engine = job.options.cuda_engine, .views = Views::on})
              .device;
    }
  }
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

/// Making a batch changes nothing on disk, so it can be made again.
Batch open_batch(Job job, Monitor& monitor) {
  try {
    return {job, monitor};
  } catch (const ChosenOtherwise& output) {
    monitor.note("the outputs were begun with other choices, which replace these");
    job.earlier_choices = output.earlier;
  }
  return {std::move(job), monitor};
}

void do_frames(Batch& batch) {
  for (FrameGroup& group : batch.groups) process_frames(batch, group);
  if (batch.selected.size() == 1 && batch.count(FrameStatus::failed) == 1) {
    throw InputError(batch.records.front().error);
  }
  for (const std::unique_ptr<Sink>& sink : batch.sinks) sink->publish();
  batch.monitor.conclude();
}

Outcome conclude(const Batch& batch, Clock::time_point begun, Outcome outcome) {
  const auto seconds_to = [&](Clock::time_point time) {
    return std::chrono::duration<double>(time - begun).count();
  };
  outcome.total_seconds = seconds_to(Clock::now());
  outcome.setup_seconds = batch.ready ? seconds_to(*batch.ready) : outcome.total_seconds;
  if (const double working = outcome.total_seconds - outcome.setup_seconds; working > 0) {
    outcome.frames_per_second = static_cast<double>(batch.count(FrameStatus::done)) / working;
    for (const FrameRecord& record : batch.records) outcome.device_busy += record.busy_seconds;
    outcome.device_busy /= working * static_cast<double>(batch.devices.size());
  }
  tell_outcome(batch, outcome);
  const Job& job = batch.job;
  if (job.json) write_report(batch, outcome, batch.monitor.progress().print);
  if (job.report.empty()) return outcome;
  io::AtomicFile report(job.report, job.replaces_extras());
  std::uint64_t size = 0;
  write_report(batch, outcome, [&](std::string_view piece) {
    report.file().write(std::exchange(size, size + piece.size()), piece);
  });
  report.commit();
  return outcome;
}

/// A run that got nowhere leaves an earlier report as it was.
void conclude_stopped(const Batch& batch, Clock::time_point begun, const Outcome& outcome) {
  if (batch.selected.size() == 1 || !batch.ready) return;
  try {
    conclude(batch, begun, outcome);
  } catch (const Error& error) {
    // What stopped the run matters more, and may be the same full disk.
    batch.monitor.warn(error.what());
  }
}

}  // namespace

Outcome run(Job job, const Progress& progress) {
  const Clock::time_point begun = Clock::now();
  Monitor monitor(progress);
  settle(job, monitor);
  job.options.warn = [&monitor](const std::string& line) { monitor.warn(line); };
  job.options.warn_of_frame = job.options.warn;
  Batch batch = open_batch(std::move(job), monitor);
  if (batch.job.dry_run) {
    print_dry_run(batch);
    return {};
  }
  // Whatever would stop the outputs from being written is found before any computing.
  for (const std::unique_ptr<Sink>& sink : batch.sinks) sink->prepare();
  if (!batch.job.report.empty()) io::check_writable(batch.job.report, batch.job.replaces_extras());
  try {
    do_frames(batch);
  } catch (const Cancelled&) {
    conclude_stopped(batch, begun, {"interrupted"});
    throw;
  } catch (const std::exception& error) {
    conclude_stopped(batch, begun, {"error", error.what()});
    throw;
  }
  return conclude(batch, begun, {batch.count(FrameStatus::failed) > 0 ? "failed" : "done"});
}

}  // namespace rldecon::job
