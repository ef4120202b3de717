#include <filesystem>

#include "apps/cli/command.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/interrupt.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/volume_writer.hpp"
#include "src/output/state_output.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::app {
namespace {

class SimulateCommand : public Command {
 public:
  void declare(Flags& flags) override {
    // Far above any microscope, and low enough that direct convolution ends.
    constexpr int kMostLenslets = 64;
    constexpr int kMostBeads = 1'000'000;
    constexpr double kWidestBead = 50;
    constexpr double kMostCounts = 1e12;
    constexpr double kLeastGain = 1e-3;
    flags.text("-o,--output", "DIR", "The folder for psf.tif, specimen.tif and frame.tif", folder_)
        .required();
    flags.value("--shape", "K,H,W", "The specimen's size (default 11,128,128)",
                [this](const std::string& text) { scene_.volume = parse_shape(text); });
    flags.number("--seed", "N", "The same seed gives the same samples (default 1)", scene_.seed, 0);
    flags.choice("--model", "A 2D frame, or a z-stack with a 3D PSF", scene_.model);
    flags.choice("--compression", "Of the files", writing_.compression);
    flags.toggle("--overwrite", "Replace files that exist", writing_.overwrite);
    flags.toggle("--json", "Print the files and the scene as JSON", json_);

    flags.group("The PSF");
    flags.value("--psf-shape", "K,H,W", "Its size (default: the specimen's, and light wraps)",
                [this](const std::string& text) { scene_.psf_shape = parse_shape(text); });
    flags.number("--lenslets", "N", "Along each side of the array (default 3)", scene_.lenslets, 1,
                 kMostLenslets);
    flags.number("--field-stop", "SHARE", "Cut each view to a disc of this radius over the pitch",
                 scene_.field_stop, 0, 0.5);
    flags.toggle("--raw-psf", "Also write raw-psf.tif, by the camera or offset 100, read noise 2.5",
                 raw_psf_);

    flags.group("The specimen");
    flags.number("--beads", "N", "How many (default: to suit the size)", scene_.beads, 1,
                 kMostBeads);
    flags.number("--bead-sigma", "PIXELS", "Their Gaussian width (default 1)", scene_.bead_sigma,
                 0.1, kWidestBead);
    flags.toggle("--fill-frame", "Scatter them over the frame, not one lenslet", scene_.fill_frame);
    flags.number("--photons", "COUNTS", "The light of the brightest (default 200000)",
                 scene_.photons, 0, kMostCounts);
    flags.number("--diffuse", "COUNTS", "Neuropil or tissue among them: its mean in a voxel",
                 scene_.diffuse, 0, kMostCounts);
    flags.number("--dim-channel", "SHARE", "Add a channel of another specimen, this much as bright",
                 dim_channel_, 0, 1);
    flags.number("--frames", "N", "Make a recording in which they flash (default 1)", scene_.frames,
                 1);
    flags.toggle("--labels",
                 "Also write channel 0's labels.tif, and each bead's light as truth.csv", labels_);

    flags.group("The frame, in photon counts by default");
    flags.number("--background", "COUNTS", "Added to every pixel (default 10)", scene_.background,
                 0, kMostCounts);
    flags.toggle("--no-noise", "Leave out the shot noise and the read noise", noiseless_);
    flags.number("--haze", "COUNTS", "The peak of a broad glow over the frame", scene_.haze, 0,
                 kMostCounts);
    flags.number("--offset", "COUNTS", "What a pixel reads in the dark", scene_.sensor.offset, 0,
                 kMostCounts);
    flags.number("--gain", "COUNTS", "Counts for each electron", scene_.sensor.gain, kLeastGain,
                 kMostCounts);
    flags.number("--read-noise", "COUNTS", "The deviation of a dark pixel",
                 scene_.sensor.read_noise, 0, kMostCounts);
    flags.number("--skew", "PIXELS",
                 "Leave the zero wedges of a stack deskewed by this much a plane", scene_.skew, 0);
  }

  ExitStatus run() override {
    scene_.noise = !noiseless_;
    const std::vector<verify::Simulation> channels = simulations();
    const verify::Simulation& simulation = channels.front();
    const Json scene = json_of_scene(simulation);
    writing_.parameters = json_text(scene, -1);

    // `run` wants a PSF for each channel, even if they are the same.
    const io::Dimensions psf{.channels = std::ssize(channels), .volume = simulation.psf().shape};
    const auto recording = [&](Shape volume) {
      return io::Dimensions{
          .frames = scene_.frames, .channels = std::ssize(channels), .volume = volume};
    };
    std::vector<Output> outputs = {
        {"psf", psf, [&](int, Index) { return simulation.psf(); }},
        {"specimen", recording(scene_.volume),
         [&](int t, Index c) { return channels[c].specimen(t); }},
        {"frame", recording(simulation.frame_shape()),
         [&](int t, Index c) { return planes_of(frame_ = channels[c].frame(t)); }}};
    if (raw_psf_)
      outputs.push_back({"raw-psf", psf, [&](int, Index) { return simulation.raw_psf(); }});
    std::filesystem::create_directories(folder_);
    const std::filesystem::path truth = std::filesystem::path(folder_) / "truth.csv";
    if (labels_) {
      if (simulation.beads().size() > UINT16_MAX)
        throw InputError("--labels numbers at most 65535 beads");
      const auto labels = [&](int, Index) { return simulation.labels({{}, scene_.volume}); };
      outputs.push_back({"labels", {.volume = scene_.volume}, labels, io::OutputType::uint16});
      output::require_replaceable(truth, writing_.overwrite, output::is_trace_table(truth));
    }
    std::uint64_t bytes = 0;
    for (const Output& file : outputs) {
      output::require_replaceable(path_of(file), writing_.overwrite, false);
      bytes += io::output_bytes(file.size, writing_);
    }
    if (writing_.compression == io::Compression::none) {
      io::check_free_space(path_of(outputs.front()), bytes);
    }

    catch_interrupts();
    Json files;
    for (const Output& output : outputs) {
      write(output);
      say("wrote " + path_of(output).string() + " " + to_string(output.size.volume));
      files[output.name] = path_of(output).string();
    }
    if (labels_) {
      io::write_file(truth, true_traces(simulation), writing_.overwrite);
      files["truth"] = truth.string();
    }
    if (json_) print_json({{"files", files}, {"scene", scene}});
    return ExitStatus::done;
  }

 private:
  struct Output {
    std::string name;
    io::Dimensions size;
    std::function<PlaneSource(int time, Index channel)> make;
    io::OutputType type = io::OutputType::float32;
  };

  /// One for each channel.
  [[nodiscard]] std::vector<verify::Simulation> simulations() const {
    std::vector<verify::Simulation> channels{verify::Simulation(scene_)};
    if (dim_channel_ == 0) return channels;
    verify::Scene dim = scene_;
    dim.channel = 1;
    dim.photons *= dim_channel_;
    dim.diffuse *= dim_channel_;
    channels.emplace_back(dim);
    return channels;
  }

  [[nodiscard]] std::filesystem::path path_of(const Output& output) const {
    return std::filesystem::path(folder_) / (output.name + ".tif");
  }

  void write(const Output& output) const {
    io::WriteOptions options = writing_;
    options.type = output.type;
    io::VolumeWriter writer(path_of(output), output.size, options);
    for (int time = 0; time < output.size.frames; ++time) {
      for (Index channel = 0; channel < output.size.channels; ++channel) {
        writer.write_volume({.frame = time, .channel = channel}, output.make(time, channel));
      }
      if (interrupted()) throw Cancelled();
    }
    writer.publish();
  }

  /// In the form of `run --traces`.
  [[nodiscard]] std::string true_traces(const verify::Simulation& simulation) const {
    const std::vector<verify::Bead>& beads = simulation.beads();
    std::string table = "frame";
    for (std::size_t i = 0; i < beads.size(); ++i) table += fmt::format(",{}", i + 1);
    for (int time = 0; time < scene_.frames; ++time) {
      table += fmt::format("\n{}", time);
      for (std::size_t i = 0; i < beads.size(); ++i) {
        table += fmt::format(",{:.7g}", beads[i].photons * simulation.activity(i, time));
      }
    }
    return table + '\n';
  }

  [[nodiscard]] Json json_of_scene(const verify::Simulation& simulation) const {
    const Disc disc = simulation.disc();
    const bool confined = !scene_.fill_frame && scene_.model == Model::light_field;
    Json centres = Json::array();
    for (const verify::Bead& bead : simulation.beads()) centres.push_back(json_of(bead.centre));
    Json scene = {{"shape", json_of(scene_.volume)},
                  {"psf_shape", json_of(simulation.psf().shape)},
                  {"model", to_string(scene_.model)},
                  {"seed", scene_.seed},
                  {"lenslets", scene_.lenslets},
                  {"bead_sigma", scene_.bead_sigma},
                  {"photons", scene_.photons},
                  {"background", scene_.background},
                  {"noise", scene_.noise},
                  {"frames", scene_.frames},
                  {"support", confined ? Json{disc.y, disc.x, disc.radius} : Json()},
                  {"beads", centres}};
    const auto add_if_given = [&](const char* name, double value, double usual = 0) {
      if (value != usual) scene[name] = value;
    };
    add_if_given("field_stop", scene_.field_stop);
    add_if_given("diffuse", scene_.diffuse);
    add_if_given("dim_channel", dim_channel_);
    add_if_given("haze", scene_.haze);
    add_if_given("offset", scene_.sensor.offset);
    add_if_given("gain", scene_.sensor.gain, 1);
    add_if_given("read_noise", scene_.sensor.read_noise);
    add_if_given("skew", scene_.skew);
    return scene;
  }

  verify::Scene scene_;
  io::WriteOptions writing_;
  std::string folder_;
  double dim_channel_ = 0;
  bool raw_psf_ = false;
  bool labels_ = false;
  bool noiseless_ = false;
  bool json_ = false;
  /// The frame being written.
  Stack frame_;
};

const CommandEntry kSimulateEntry("simulate", "Make a PSF, a specimen and a noisy frame",
                                  make_command<SimulateCommand>);

}  // namespace
}  // namespace rldecon::app
