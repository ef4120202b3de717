#include <filesystem>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "apps/crosscheck/inputs.hpp"
#include "apps/crosscheck/report.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/crosscheck/saved_model.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/output/file_set.hpp"
#include "src/output/output.hpp"

namespace rldecon::app {
namespace {

class CrosscheckCommand : public Command {
 public:
  void declare(Flags& flags) override {
    options_.psf.convention = Convention::tf;
    flags.group("What to check");
    flags.text("--saved-model", "DIR",
               "A TensorFlow SavedModel of one step. Loading it runs its code: trust it first",
               model_.folder);
    flags.text("--expected", "FILE", "An output saved elsewhere; needs no TensorFlow", expected_);
    flags.number("-n,--iterations", "N", "Steps, each fed the last one's result (default 1)",
                 steps_, 1);
    flags.choice("--convention", "What the step should follow", options_.psf.convention);
    flags.choice("--normalize", "What sums to 1 in the PSF", options_.psf.normalize);
    flags.value("--tolerance", "L2", "Relative (default 2e-6 (N + 4), at most 5e-4)",
                [this](const std::string& text) { tolerance_ = parse_number<double>(text, 0); });

    flags.group("TensorFlow");
    flags.text("--python", "PATH", "A Python that has it (default python3)", model_.python);
    flags.text("--signature", "NAME", "The model's (default serving_default)", model_.signature);
    flags.list("--map", "ROLE=NAME",
               "Name an input or the output: data, image, psf, psft, psf_fft, psft_fft, output",
               model_.mapping);
    flags.number("--timeout", "SECONDS", "The longest wait for loading or a step (default 600)",
                 model_.timeout_seconds, 0.001);

    flags.group("Inputs; those not given are generated");
    inputs_.declare(flags);

    flags.group("Results");
    flags.toggle("--json", "Print the report as JSON", json_);
    flags.text("--picture", "FILE.png", "Draw where the difference lies", picture_);
    flags.text("--save-inputs", "DIR", "Write data.tif, image.tif and psf.tif, to run elsewhere",
               saved_inputs_);
    flags.toggle("--overwrite", "Replace those files if they exist", overwrite_);
    flags.group("The native engine");
    flags.options({"device", "threads", "simd", "engine"}, job_);
    flags.footer(
        "Loading a SavedModel runs its code, with your rights. Check only models that you trust.\n"
        "Exit status: 0 agreement, 1 disagreement, 2 no model, no TensorFlow or no fit.");
  }

  ExitStatus run() override {
    const bool checking = !model_.folder.empty() || !expected_.empty();
    if (!checking && (saved_inputs_.empty() || !picture_.empty() || json_)) {
      throw InputError("there is nothing to check: give --saved-model DIR or --expected FILE");
    }
    options_.warn = warn;
    options_.device = job_.plan_options().device;
    const DeviceChoice choice = choose_device(options_.device);
    inputs_.read_files();
    std::vector<crosscheck::Side> sides;
    if (!expected_.empty()) sides.push_back(inputs_.read_expected(expected_));
    check_outputs();

    std::optional<crosscheck::SavedModel> model;
    if (!model_.folder.empty()) {
      say("loading " + model_.folder + " in " + model_.python);
      inputs_.constrain(model.emplace(model_).shape(), "the signature of " + model_.folder);
    }
    const crosscheck::Inputs inputs = inputs_.complete(options_);
    if (!expected_.empty()) {
      const Shape found = sides.front().volume.shape();
      require(std::ranges::is_permutation(axes_of(found), axes_of(inputs.data.shape())),
              expected_ + ": has the shape " + to_string(found) + ", and these inputs give " +
                  to_string(inputs.data.shape()));
    }
    if (!saved_inputs_.empty()) save(inputs);
    if (!checking) return ExitStatus::done;
    if (model) {
      say("running it twice at " + to_string(inputs.data.shape()));
      sides.insert(sides.begin(), model->run(inputs, steps_));
      model.reset();  // The other sides need its memory.
    }

    say("running float64, and native on " + to_string(choice.device) + ": " + choice.reason);
    const crosscheck::Terms terms{options_, steps_,
                                  tolerance_.value_or(crosscheck::default_tolerance(steps_)),
                                  inputs_.seed_used()};
    const crosscheck::Verdict verdict = crosscheck::judge(std::move(sides), inputs, terms);
    if (json_) {
      print_verdict_json(verdict, terms);
    } else {
      print_verdict(verdict, terms);
    }
    if (!picture_.empty()) io::write_file(picture_, difference_picture(verdict).png(), overwrite_);
    return verdict.findings.empty() ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  static constexpr std::array<std::pair<const char*, Stack crosscheck::Inputs::*>, 3> kSavedFiles{
      {{"data.tif", &crosscheck::Inputs::data},
       {"image.tif", &crosscheck::Inputs::image},
       {"psf.tif", &crosscheck::Inputs::psf}}};

  void check_outputs() const {
    const auto check = [this](const std::filesystem::path& file) {
      output::refuse_input_as_output(file, inputs_.files());
      output::require_replaceable(file, overwrite_, file == picture_);
    };
    if (!picture_.empty()) check(picture_);
    if (saved_inputs_.empty()) return;
    std::filesystem::create_directories(saved_inputs_);
    for (const auto& saved : kSavedFiles) check(std::filesystem::path(saved_inputs_) / saved.first);
  }

  void save(const crosscheck::Inputs& inputs) const {
    for (const auto& [name, member] : kSavedFiles) {
      const std::filesystem::path path = std::filesystem::path(saved_inputs_) / name;
      io::write_stack(path, (inputs.*member).view(), {.overwrite = overwrite_});
      say("wrote " + path.string());
    }
  }

  job::Job job_;
  Options& options_ = job_.options;
  crosscheck::ModelRequest model_;
  CrosscheckInputs inputs_;
  std::string expected_;
  std::string picture_;
  std::string saved_inputs_;
  int steps_ = 1;
  std::optional<double> tolerance_;
  bool json_ = false;
  bool overwrite_ = false;
};

const CommandEntry kCrosscheckEntry("crosscheck",
                                    "Compare with a TensorFlow SavedModel or a saved output",
                                    make_command<CrosscheckCommand>);

}  // namespace
}  // namespace rldecon::app
