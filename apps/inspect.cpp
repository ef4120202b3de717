#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/folder.hpp"
#include "src/job/choosing/picture.hpp"
#include "src/job/sinks/opening.hpp"

namespace rldecon::app {
namespace {

constexpr const char* kUsualPicture = "inspect.png";

class InspectCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.options({"image", "psf"}, job_);
    flags.text("-o,--preview,--output", "P.png", "The picture (default inspect.png)", picture_);
    flags.toggle("--overwrite", "Replace the picture if it exists", overwrite_);
    flags.toggle("--json", "Print the choices as JSON", json_);
    flags.group("As in 'rldecon run'");
    flags.options({"pattern", "channel", "axes", "psf_order", "pixel_size", "z_step"}, job_);
    for (const job::Option& option : job::option_table()) {
      const bool is_optics = option.name == "microscope" || !option.kinds.empty();
      if (is_optics || (option.scope != job::Option::Scope::job && !option.group.empty()))
        flags.option(option, job_);
    }
  }

  ExitStatus run() override {
    const std::string picture = picture_.empty() ? kUsualPicture : picture_;
    if (io::lower_case_extension(picture) != ".png") {
      throw InputError(picture + ": the picture's name must end in .png");
    }
    // Running inspect again should not fail because its earlier picture exists.
    const bool draws = overwrite_ || !picture_.empty() || !std::filesystem::exists(picture);
    if (draws) output::require_replaceable(picture, overwrite_, !picture_.empty());

    Progress progress = console_progress();
    progress.message = [tell = progress.message](Severity severity, const std::string& line) {
      if (!line.starts_with("chose ")) tell(severity, line);
    };
    Monitor monitor(progress);
    job_.automatic = job_.dry_run = true;
    const job::Setup setup = job::set_up(job_, monitor);
    if (draws) {
      job::OutputNames(setup).take(picture);
      io::write_file(picture, job::draw_choices(setup).png(), overwrite_);
      say("wrote " + picture);
    } else {
      note(picture + " is kept as it was: give --overwrite, or another name with -o");
    }
    if (json_) {
      print_json(job::json_of_choices(setup.choices, setup.job));
      return ExitStatus::done;
    }
    for (const job::Choice& choice : setup.choices.made) {
      print(fmt::format("{:24} {}\n", choice.short_flag(), choice.reason));
    }
    print("\nThese are the same as: --no-auto " + setup.choices.flags() + "\n");
    return ExitStatus::done;
  }

 private:
  job::Job job_;
  std::string picture_;
  bool overwrite_ = false;
  bool json_ = false;
};

const CommandEntry kInspectEntry("inspect", "Show what a run would choose for a recording, and why",
                                 make_command<InspectCommand>);

}  // namespace
}  // namespace rldecon::app
