#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/job/psf_making/make.hpp"

namespace rldecon::app {
namespace {

class PsfCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags
        .value("KIND", "", "widefield, confocal, lightsheet, lightfield, gaussian or beads",
               [this](const std::string& given) { kind_ = parse_choice<job::PsfKind>(given); })
        .required();
    flags.toggle("--json", "Print how it was made, and its widths, as JSON", json_);
    for (const job::Option& option : job::psf_option_table()) {
      flags.group(option.group);
      Flag& flag = flags.option(option, job_);
      flag.is_required = option.name == "output";
      if (flag.kind == Flag::Kind::many_values) flag.kind = Flag::Kind::one_value;
      if (option.name == "image") flag.names = "BEADS";
    }
    flags.footer(
        "Examples:\n"
        "  rldecon psf widefield --na 0.9 --index 1.33 --wavelength 520 --like stack.tif -o "
        "psf.tif\n"
        "  rldecon psf lightfield --na 0.8 --index 1.33 --wavelength 520 --magnification 40 \\\n"
        "    --fourier-lens 200 --lenslets hexagonal --lenslet-pitch 3 --lenslet-focal-length 60 "
        "\\\n"
        "    --camera-pixel 6.5 --z-step 1 --shape 41,2048,2048 -o psf.tif\n"
        "  rldecon psf beads beads.tif -o psf.tif --preview psf.png");
  }

  ExitStatus run() override {
    const job::MadePsf made = job::make_psf(
        {.kind = kind_, .values = job_.psf_values, .wants_samples = false}, console_progress());
    if (json_) print(made.report + "\n");
    return ExitStatus::done;
  }

 private:
  job::PsfKind kind_{};
  job::Job job_;
  bool json_ = false;
};

const CommandEntry kPsfEntry("psf", "Make a PSF from the optics, or from a field of beads",
                             make_command<PsfCommand>);

}  // namespace
}  // namespace rldecon::app
