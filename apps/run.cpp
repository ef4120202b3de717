#include "src/job/run.hpp"

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"

namespace rldecon::app {
namespace {

class RunCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    for (const job::Option& option : job::option_table()) {
      if (option.group.empty()) continue;
      flags.group(option.group);
      flags.option(option, job_);
    }
    flags.allow_config_file();
    flags.footer("Example: rldecon run frame.tif --psf psf.tif -o volume.tif --preview volume.png");
  }

  ExitStatus run() override {
    const job::Outcome outcome = job::run(job_, console_progress());
    return outcome.status == "done" ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  job::Job job_;
};

const CommandEntry kRunEntry("run", "Deconvolve a frame, a z-stack or a whole recording",
                             make_command<RunCommand>);

}  // namespace
}  // namespace rldecon::app
