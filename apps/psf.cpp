#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/job/psf_making/make.hpp"

namespace rldecon::app {
namespace {

class PsfCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    flags
        .value(
            "KIND", "", "widefield, confocal, lightsheet, gaussian or beads",
            [this](const std::string& given) { request_.kind = parse_choice<job::PsfKind>(given); })
        .required();
    flags.toggle("--json", "Print how it was made, and its widths, as JSON", json_);
    for (const job::PsfOption& option : job::psf_option_table()) {
      const bool is_output = option.name == "output";
      flags.group(option.group);
      Flag& flag =
          flags.value((is_output ? "-o," : "") + option.flag(), option.value_name, option.help,
                      [&](const std::string& given) { request_.set(option, given); });
      if (option.type == job::Option::Type::toggle) flag.kind = Flag::Kind::toggle;
      if (is_output) flag.required();
    }
    flags.footer(
        "Examples:\n"
        "  rldecon psf widefield --na 0.9 --index 1.33 --wavelength 520 --like stack.tif -o "
        "psf.tif\n"
        "  rldecon psf beads beads.tif -o psf.tif --preview psf.png");
  }

  ExitStatus run() override {
    const job::MadePsf made = job::make_psf(request_, console_progress());
    if (json_) print(made.report + "\n");
    return ExitStatus::done;
  }

 private:
  job::PsfRequest request_;
  bool json_ = false;
};

const CommandEntry kPsfEntry("psf", "Make a PSF from the optics, or from a field of beads",
                             make_command<PsfCommand>);

}  // namespace
}  // namespace rldecon::app
