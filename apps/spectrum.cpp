#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "src/base/stack_checks.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/job/planner/psf.hpp"
#include "src/job/wording.hpp"
#include "src/output/file_set.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::app {
namespace {

class SpectrumCommand : public Command {
 public:
  void declare(Flags& flags) override {
    flags.text("psf", "PSF", "The PSF to transform", psf_).required();
    flags.text("-o,--output", "FILE.h5", "The spectrum file, for 'rldecon run --psf'", output_)
        .required();
    flags.text("--like", "FRAME", "Use the grid that this frame needs, not the PSF's size", like_);
    flags.toggle("--overwrite", "Replace the output if it exists", overwrite_);
    flags.toggle("--json", "Print what was written as JSON", json_);
    flags.group("The runs that the grid is for, as in 'rldecon run'");
    flags.options({"boundary", "device", "engine"}, job_);
    flags.group("The PSF, as in 'rldecon run'");
    for (const job::Option& option : job::option_table()) {
      if (option.scope == job::Option::Scope::psf) flags.option(option, job_);
    }
    flags.options({"psf_channel", "psf_axes"}, job_);
    flags.text("--axes", "LETTERS", "The same for the frame of --like", like_selection_.axes);
    options_.warn = warn;
  }

  ExitStatus run() override {
    check_request();
    job_.psf_selection.all_channels = false;
    const io::Hyperstack psf = io::open_hyperstack(psf_, io::Reading::stack, job_.psf_selection);
    for (const std::string& line : psf.info().notes) note(line);
    options_.psf = job_.psf_options(psf.dimensions().volume.depth);
    options_.device = job_.devices.front();
    const std::optional<Shape> frame = frame_shape();
    io::AtomicFile target(output_, overwrite_);

    Monitor monitor(console_progress());
    const PlaneSource planes = job::polling(psf.planes(), monitor);
    spectrum_file::StoredSpectrum spectrum =
        spectrum_file::prepare_spectrum(io::hashed(planes, options_.threads), options_, frame);
    spectrum.voxel_size = psf.info().voxel_size;
    spectrum_file::write_spectrum(target, output_, spectrum);
    target.commit();

    const SpectrumSource& source = spectrum.source;
    say("wrote " + output_ + ": " + counted(source.kernel_count(), "kernel") + " on the grid " +
        to_string(source.grid));
    if (json_) {
      print_json({{"output", output_},
                  {"kernels", source.kernel_count()},
                  {"grid", json_of(source.grid)},
                  {"origin", json_of(source.origin)},
                  {"psf_hash", spectrum.psf_hash}});
    }
    return ExitStatus::done;
  }

 private:
  void check_request() const {
    require(!spectrum_file::is_spectrum_file(psf_),
            psf_ + ": is a spectrum file already. Give the PSF that it was made from.");
    require(!like_.empty() || options_.boundary != Boundary::pad,
            "--boundary pad needs --like FRAME: the padded grid depends on its size");
    require(io::output_format(output_) == io::OutputFormat::hdf5,
            output_ + ": a spectrum file is HDF5. Give it a name that ends in .h5.");
    output::FileSet inputs;
    inputs.insert(io::split_input(psf_).file);
    if (!like_.empty()) inputs.insert(io::split_input(like_).file);
    output::refuse_input_as_output(output_, inputs);
  }

  [[nodiscard]] std::optional<Shape> frame_shape() const {
    if (like_.empty()) return std::nullopt;
    const auto reading =
        options_.psf.model == Model::volume ? io::Reading::volumes : io::Reading::frames;
    return io::open_hyperstack(like_, reading, like_selection_).dimensions().volume;
  }

  std::string psf_;
  std::string output_;
  std::string like_;
  io::Selection like_selection_{.all_channels = true};
  job::Job job_;
  Options& options_ = job_.options;
  bool overwrite_ = false;
  bool json_ = false;
};

const CommandEntry kSpectrumEntry("spectrum", "Prepare and transform a PSF once, for many runs",
                                  make_command<SpectrumCommand>);

}  // namespace
}  // namespace rldecon::app
