#include <chrono>
#include <exception>

#include "apps/cli/command.hpp"
#include "apps/cli/interrupt.hpp"
#include "apps/run/report.hpp"
#include "src/io/atomic_file.hpp"

namespace rldecon::app {
namespace {

using job::FrameStatus;

/// Finds what would stop the outputs from being written, before any computing.
void prepare_outputs(Assignment& assignment) {
  const RunSettings& settings = assignment.settings;
  assignment.outputs->prepare();
  for (const std::string& file : {settings.preview, settings.report}) {
    if (!file.empty()) io::check_writable(file, settings.replaces_extras());
  }
  if (assignment.groups.empty() || settings.write.compression != io::Compression::none) return;
  const FrameGroup& group = assignment.groups.front();
  io::check_free_space(group.records.front()->output, assignment.frame_bytes(group));
  // Finished frames may be moved away, or replace older ones, while the rest are computed.
  try {
    io::check_free_space(group.records.front()->output, assignment.disk_bytes());
  } catch (const StorageError& error) {
    warn(error.what());
  }
}

void save_report(const Assignment& assignment, const std::vector<PlanRecord>& plans,
                 const Outcome& outcome) {
  const RunSettings& settings = assignment.settings;
  if (settings.json) write_report(assignment, plans, outcome, print);
  if (settings.report.empty()) return;
  io::AtomicFile report(settings.report, settings.replaces_extras());
  std::uint64_t size = 0;
  write_report(assignment, plans, outcome, [&](std::string_view piece) {
    report.file().write(size, piece);
    size += piece.size();
  });
  report.commit();
}

class RunCommand final : public Command {
 public:
  void declare(Flags& flags) override { settings_.declare(flags); }

  ExitStatus run() override {
    settings_.settle();
    Assignment assignment(settings_);
    if (settings_.dry_run) {
      print_dry_run(assignment);
      return ExitStatus::done;
    }
    catch_interrupts();
    if (assignment.outputs) prepare_outputs(assignment);
    Monitor monitor(assignment);
    try {
      deconvolve_all(assignment, monitor);
    } catch (const Cancelled&) {
      conclude_stopped(assignment, monitor, {"interrupted"});
      throw;
    } catch (const std::exception& error) {
      conclude_stopped(assignment, monitor, {"error", error.what()});
      throw;
    }
    const bool failed = assignment.count(FrameStatus::failed) > 0;
    conclude(assignment, monitor, {failed ? "failed" : "done"});
    return failed ? ExitStatus::failed : ExitStatus::done;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static void deconvolve_all(Assignment& assignment, Monitor& monitor) {
    if (!assignment.outputs) return;
    const job::Job work{assignment.recording, assignment.selected, assignment.recipe,
                        *assignment.outputs, monitor};
    for (const FrameGroup& group : assignment.groups) {
      job::process_frames(work, group.schedule.frame, group.records, assignment.resources);
    }
    if (assignment.selected.size() == 1 && assignment.count(FrameStatus::failed) == 1) {
      throw InputError(assignment.records.front().error);
    }
    assignment.outputs->publish();
  }

  void conclude(const Assignment& assignment, const Monitor& monitor, Outcome outcome) const {
    outcome.setup_seconds = std::chrono::duration<double>(monitor.ready() - begun_).count();
    outcome.total_seconds = std::chrono::duration<double>(Clock::now() - begun_).count();
    show_status({});
    tell_outcome(assignment, outcome);
    save_report(assignment, monitor.plans(), outcome);
  }

  /// A run that got nowhere leaves an earlier report as it was.
  void conclude_stopped(const Assignment& assignment, const Monitor& monitor,
                        const Outcome& outcome) const {
    if (assignment.selected.size() == 1 || monitor.plans().empty()) return;
    try {
      conclude(assignment, monitor, outcome);
    } catch (const Error& error) {
      warn(error.what());  // What stopped the run matters more, and may be the same full disk.
    }
  }

  RunSettings settings_;
  Clock::time_point begun_ = Clock::now();
};

const CommandEntry kRunEntry("run", "Deconvolve a frame, a z-stack or a whole recording",
                             make_command<RunCommand>);

}  // namespace
}  // namespace rldecon::app
