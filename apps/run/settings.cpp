#include "apps/run/settings.hpp"

#include <algorithm>

#include "apps/cli/console.hpp"

namespace rldecon::app {
namespace {

/// "2/8".
job::Shard parse_shard(const std::string& text) {
  const std::vector<std::string> pieces = split(text, '/');
  if (pieces.size() != 2) throw InputError("'" + text + "' is not I/N");
  const job::Shard shard{parse_number<int>(pieces[0], 0), parse_number<int>(pieces[1], 1)};
  if (shard.index >= shard.count) {
    throw InputError("shards count from 0, so the last is " + std::to_string(shard.count - 1) +
                     "/" + pieces[1]);
  }
  return shard;
}

/// One device, "cuda:0,1" or "cuda:0,cuda:1".
std::vector<Device> parse_devices(const std::string& text) {
  std::vector<Device> devices;
  for (const std::string& piece : split(text, ',')) {
    const bool bare_index = !devices.empty() && as_number<int>(piece);
    const Device device = parse_device(bare_index ? "cuda:" + piece : piece);
    if (!devices.empty() &&
        (device.kind != DeviceKind::cuda || devices.front().kind != DeviceKind::cuda)) {
      throw InputError("only cards can be listed, as in cuda:0,1");
    }
    if (std::ranges::count(devices, device) > 0)
      throw InputError(to_string(device) + " is listed twice");
    devices.push_back(device);
  }
  return devices;
}

/// "Y,X,H,W" or "Z,Y,X,D,H,W".
Box parse_box(const std::string& text) {
  const std::vector<std::string> pieces = split(text, ',');
  if (pieces.size() != 4 && pieces.size() != 6) {
    throw InputError("'" + text + "' is not a corner and a size: use Y,X,H,W or Z,Y,X,D,H,W");
  }
  std::size_t middle = 0;
  for (std::size_t piece = 0; piece < pieces.size() / 2; ++piece)
    middle = text.find(',', middle) + 1;
  return {parse_point(text.substr(0, middle - 1)), parse_shape(text.substr(middle))};
}

std::string parse_extension(const std::string& text) {
  std::string extension = text.starts_with('.') ? text : "." + text;
  if (text.find('/') != std::string::npos) throw InputError("'" + text + "' is not an extension");
  (void)io::output_format("NAME" + extension);
  return extension;
}

double parse_positive(const std::string& text) {
  const auto number = parse_number<double>(text);
  if (number <= 0) throw InputError("'" + text + "' is not a number above 0");
  return number;
}

/// Numbers, even wrong ones, are not taken for the name of a file.
bool looks_like_numbers(const std::string& text) {
  return text.empty() || std::ranges::all_of(split(text, ','), [](const std::string& piece) {
           return as_number<double>(piece).has_value();
         });
}

void declare_selection(Flags& flags, const std::string& whose, io::Selection& selection) {
  flags.value(
      selection.channel_flag, "C", "Use only this channel of the " + whose + ", from 0",
      [&selection](const std::string& text) { selection.channel = parse_number<int>(text, 0); });
  flags.text(selection.axes_flag, "LETTERS", "What the axes of the " + whose + " are: TZYX, say",
             selection.axes);
}

void declare_inputs(Flags& flags, RunSettings& settings) {
  flags
      .list("IMAGE", "", "Frames: files, folders or stacks (TIFF, HDF5, .npy, .mat)",
            settings.images)
      .required();
  flags
      .list("--psf", "FILE", "The PSF, a folder of its planes, or a spectrum file; once a channel",
            settings.psfs)
      .required();
  flags
      .text("-o,--output", "OUT", "A .tif, .ome.tif, .h5 or .npy file, or DIR/ for a file a frame",
            settings.output)
      .required();
  flags.number("-n,--iterations", "N", "Iterations (default 20)", settings.run.iterations, 0);
  flags.toggle("--overwrite", "Replace outputs that exist", settings.write.overwrite);
  flags.text("--preview", "P.png", "Draw the first volume's three projections, coloured by depth",
             settings.preview);

  flags.group("Reading");
  declare_selection(flags, "images", settings.image_selection);
  declare_selection(flags, "PSF", settings.psf_selection);
}

void declare_model(Flags& flags, RunSettings& settings) {
  Options& options = settings.options;
  flags.group("The model");
  settings.psf.declare(flags);
  add_boundary_flag(flags, options.boundary);
  flags.value("--background", "VALUE|FILE|auto", "Camera offset and stray light: b in A x + b",
              [&](const std::string& text) {
                if (text == "auto") {
                  options.background = Automatic{};
                } else if (looks_like_numbers(text)) {
                  options.background = parse_number<float>(text, 0);
                } else {
                  settings.background_file = text;
                }
              });
  flags.text("--mask", "FILE", "Leave out of the fit the pixels where this image is 0",
             settings.mask_file);
  flags.value("--saturation", "LEVEL", "Leave out of the fit the pixels at or above this",
              [&](const std::string& text) { options.saturation = parse_number<float>(text, 0); });
  flags.value("--support", "Y,X,R|FILE",
              "Confine the volume to a disc or a mask, and write its box",
              [&](const std::string& text) {
                if (looks_like_numbers(text)) {
                  options.support = parse_disc(text);
                } else {
                  settings.support_file = text;
                }
              });
}

void declare_solver(Flags& flags, RunSettings& settings) {
  flags.group("Iterating");
  flags.value("--init", "VALUE|FILE",
              "The first estimate: a level, or a volume of the output's shape",
              [&](const std::string& text) {
                if (looks_like_numbers(text)) {
                  settings.run.start = parse_number<float>(text);
                } else {
                  settings.start_file = text;
                }
              });
  flags.toggle("--accelerate", "Add momentum; takes one more volume of memory",
               settings.options.accelerate);
  flags.number("--stop", "TOL",
               "End when an iteration lowers the divergence by less than this part",
               settings.run.stop_tolerance, 0, 1);
  flags.toggle("--warm-start", "Begin each frame from the volume of the one before",
               settings.warm_start);
  flags.number("--tv", "WEIGHT", "Total-variation regularisation, for dim data",
               settings.options.tv_weight, 0);
}

void declare_writing(Flags& flags, RunSettings& settings) {
  flags.group("Writing");
  flags.value("--crop", "[Z,]Y,X,[D,]H,W", "Write only the box with this corner and size",
              [&](const std::string& text) {
                settings.options.crop = parse_box(text);
                settings.crops_depth = split(text, ',').size() == 6;
              });
  flags.value("--format", "tif|ome.tif|h5|npy", "For -o DIR/ (default: each input's own)",
              [&](const std::string& text) { settings.extension = parse_extension(text); });
  flags.choice("--dtype", "The stored type", settings.write.type);
  flags.value("--scale", "FACTOR", "For uint16: multiply every volume by this (default 1)",
              [&](const std::string& text) { settings.scale = parse_positive(text); });
  flags.choice("--compression", "Lossless, and slower", settings.write.compression);
  flags.value("--z-step", "MICROMETRES", "The depth spacing to record",
              [&](const std::string& text) { settings.z_step = parse_positive(text); });
}

void declare_batches(Flags& flags, RunSettings& settings) {
  flags.group("Recordings");
  flags.value("--frames", "RANGE", "Frames to do, from 0 through all inputs: 7, 100:200 or ::10",
              [&](const std::string& text) { settings.frames = parse_ranges(text); });
  flags.value("--shard", "I/N", "Do part I of N, from 0",
              [&](const std::string& text) { settings.shard = parse_shard(text); });
  flags.toggle("--resume", "Do only the frames that are missing", settings.write.resume);
  flags.toggle("--dry-run", "Print the outputs, memory and disk that it would take",
               settings.dry_run);
  flags.text("--report", "R.json", "Write each frame's status and divergence, and the times",
             settings.report);
  flags.toggle("--json", "Print that report to standard output", settings.json);
}

void declare_resources(Flags& flags, RunSettings& settings) {
  flags.group("Resources");
  flags.value("--device", "auto|cpu|cuda|cuda:I,J",
              "Where to compute; auto is the first usable card, or else the CPU",
              [&](const std::string& text) { settings.devices = parse_devices(text); });
  add_engine_flags(flags, settings.options);
  flags.value("--memory", "LIMIT", "Keep under this, 8G say; a z-stack that needs more is tiled",
              [&](const std::string& text) { settings.memory = parse_bytes(text); });
  flags.value("--tile-margin", "[Z,]Y,X",
              "How far tiles reach past what they keep (default: the PSF's size)",
              [&](const std::string& text) { settings.tile_margin = parse_point(text); });
  flags.text("--cache", "DIR", "Keep PSF spectra in this folder, and reuse them", settings.cache);
}

}  // namespace

void RunSettings::declare(Flags& flags) {
  declare_inputs(flags, *this);
  declare_model(flags, *this);
  declare_solver(flags, *this);
  declare_writing(flags, *this);
  declare_batches(flags, *this);
  declare_resources(flags, *this);
  flags.allow_config_file();
  flags.footer("Example: rldecon run frame.tif --psf psf.tif -o volume.tif --preview volume.png");
}

void RunSettings::settle() {
  if (scale && write.type != io::OutputType::uint16) {
    throw InputError("--scale needs --dtype uint16: float32 volumes are never rescaled");
  }
  if (write.resume && write.overwrite) {
    throw InputError("--resume keeps finished frames and --overwrite replaces them: give only one");
  }
  if (options.cuda_engine != CudaEngine::automatic && devices.front() == Device{}) {
    devices = {{DeviceKind::cuda, 0}};
  }
  write.threads = options.threads;
  write.scale = scale.value_or(1);
  options.track_divergence = run.stop_tolerance > 0 || json || !report.empty() || !preview.empty();
  options.warn = warn_once;
}

}  // namespace rldecon::app
