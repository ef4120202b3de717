// Every option of a job. To add one, give Job a member whose default changes nothing, and put a row
// here. A `parameter` changes the result, so outputs record it and --resume compares it.
#include <fmt/ranges.h>

#include "kernels/pointwise/total_variation.hpp"
#include "src/measure/haze.hpp"
#include "src/options/rows.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/input_checks.hpp"

namespace rldecon::job::rows {
namespace {

using Rows = std::vector<Option>;

Shard parse_shard(Text text) {
  const std::vector<std::string> pieces =
      split(text, text.find('/') == std::string::npos ? ',' : '/');
  if (pieces.size() != 2) throw InputError("'" + text + "' is not I/N");
  const Shard shard{parse_number<int>(pieces[0], 0), parse_number<int>(pieces[1], 1)};
  if (shard.index < shard.count) return shard;
  throw InputError(
      fmt::format("shards count from 0, so the last is {}/{}", shard.count - 1, shard.count));
}

float parse_tv_weight(Text text) {
  const float weight = as_number<float>(text).value_or(-1);
  if (weight >= 0 && weight <= kernels::kLargestTvWeight) return weight;
  throw InputError(fmt::format("'{}' is not a total-variation weight from 0 to {}; try 0.01", text,
                               kernels::kLargestTvWeight));
}

std::vector<double> parse_pixel_size(Text text) {
  const std::vector<std::string> sides = split(text, ',');
  if (sides.size() > 2) throw InputError("'" + text + "' is not X or Y,X. The depth is --z-step.");
  return {positive(sides.front()), positive(sides.back())};
}

Json recorded_crop(const Job& job) {
  if (!job.options.crop) return nullptr;
  Json crop{{"corner", json_of(job.options.crop->corner)},
            {"shape", json_of(job.options.crop->shape)}};
  for (Json& triple : crop) {
    if (!job.crops_depth) triple.erase(0);
  }
  return crop;
}

void parse_hot_pixels(Job& job, Text text) {
  const std::vector<std::string> numbers = split(text, ',');
  if (numbers.size() % 2 != 0) throw InputError("'" + text + "' is not auto or pairs of Y,X");
  std::vector<Point> pixels;
  for (std::size_t i = 0; i < numbers.size(); i += 2) {
    pixels.push_back(parse_point(numbers[i] + "," + numbers[i + 1]));
  }
  add_hot_pixels(job.options.camera, pixels);
}

/// A camera may have thousands, so outputs record only enough to tell two lists apart.
Json recorded_hot_pixels(const Job& job) {
  const std::vector<Point>& pixels = job.options.camera.hot_pixels;
  // FNV-1a, a number at a time.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const Point& at : pixels) {
    for (const Index place : {at.y, at.x})
      hash = (hash ^ static_cast<std::uint64_t>(place)) * 0x100000001b3;
  }
  return pixels.empty() ? Json() : Json(fmt::format("{} pixels ({:016x})", pixels.size(), hash));
}

void parse_field_stop(Job& job, Text text) {
  const std::vector<std::string> numbers = split(text, ',');
  if (numbers.size() % 3 != 0) throw InputError("'" + text + "' is not auto or triples of Y,X,R");
  for (std::size_t i = 0; i < numbers.size(); i += 3)
    job.field_stop.push_back(parse_disc(numbers[i] + "," + numbers[i + 1] + "," + numbers[i + 2]));
}

Json recorded_field_stop(const Job& job) {
  Json numbers;
  for (const Disc& disc : job.field_stop) {
    for (const Json& number : recorded(disc)) numbers.push_back(number);
  }
  return numbers;
}

void parse_background(Job& job, Text text) {
  const std::vector<std::string> levels = split(text, ',');
  job.background_grid.clear();
  job.options.background =
      or_auto<decltype(Options::background)>(within(0.0F))(levels.size() == 1 ? text : "0");
  if (levels.size() == 1) return;
  if (levels.size() != measure::kSurfaceLevels)
    throw InputError("'" + text + "' is not one level, or nine for a 3 x 3 grid");
  for (const std::string& level : levels)
    job.background_grid.push_back(static_cast<float>(positive(level)));
}

Json recorded_background(const Job& job) {
  if (job.background_grid.empty()) return recorded(job.options.background);
  return fmt::to_string(fmt::join(job.background_grid, ","));
}

decltype(PsfOptions::background) parse_psf_background(Text text) {
  if (text == "none") return {};
  return or_auto<decltype(PsfOptions::background)>(within(0.0F))(text);
}

std::vector<Index> parse_psf_order(Text text) {
  std::vector<Index> order;
  for (const std::string& piece : split(text, ','))
    order.push_back(piece == "copy" ? Job::kCopied : parse_number<int>(piece, 0));
  return order;
}

Rows main_rows() {
  return {
      inputs("image", "Frames or stacks: files in any format that is read, or folders",
             &Job::images),
      inputs("psf", "Each channel's PSF: a file, folder or spectrum (default: from the optics)",
             &Job::psfs),
      file("output", "OUT",
           "Volumes: .tif, .ome.tif, .ome.zarr, .h5, .npy, or DIR/ for one a frame", &Job::output),
      unrecorded(toggle("auto",
                        "Choose from the data the settings that are not given (the default)",
                        RLDECON_MEMBER(automatic))),
      per_channel(parameter("iterations", Type::whole, "N",
                            "Iterations (with --no-auto: 20, or 8 with --method fast)",
                            RLDECON_MEMBER(run.iterations), within(0))),
      unrecorded(
          toggle("overwrite", "Replace outputs that exist", RLDECON_MEMBER(write.overwrite))),
      tracking(file("preview", "P.png",
                    "Draw the first volume's three projections, coloured by depth",
                    &Job::preview))};
}

Rows sink_rows() {
  return {
      file("projections", "FILE", "Each volume's maximum along z: T, Y, X", &Job::projections),
      file("summary", "FILE", "Each voxel's mean, deviation and maximum over time: C, Z, Y, X",
           &Job::summary),
      or_image(nullptr, {"labels", Type::path, "FILE",
                         "Whole numbers of the output's or the frame's size, or one such plane"}),
      file("traces", "FILE", "Each label's mean in each frame; also as .csv", &Job::traces)};
}

Rows reading_rows() {
  return {setting("pattern", Type::word, "GLOB",
                  "Of a folder of images, take only these: '*_ch0*', say", RLDECON_MEMBER(pattern),
                  as_is),
          parameter("channel", Type::whole, "C", "Use only this channel of the images, from 0",
                    RLDECON_MEMBER(image_selection.channel), within(0)),
          parameter("axes", Type::word, "LETTERS", "What the axes of the images are: TZYX, say",
                    RLDECON_MEMBER(image_selection.axes), as_is),
          setting("psf_order", Type::word, "I,J,...",
                  "Each channel's PSF, from 0, or 'copy' (default: by wavelength)",
                  RLDECON_MEMBER(psf_order), parse_psf_order),
          toggle("psf_resample", "Bring the PSF to the voxel size of the images",
                 RLDECON_MEMBER(psf_resample))};
}

Rows psf_reading_rows() {
  return {setting("psf_channel", Type::whole, "C", "Use only this channel of the PSF, from 0",
                  RLDECON_MEMBER(psf_selection.channel), within(0)),
          setting("psf_axes", Type::word, "LETTERS", "What the axes of the PSF are: ZYX, say",
                  RLDECON_MEMBER(psf_selection.axes), as_is),
          per_channel(parameter("psf_roll", Type::wholes, "[Z,]Y,X",
                                "Roll the PSF forward by this much, as one at its corner needs",
                                RLDECON_MEMBER(psf_roll), parse_point))};
}

Rows psf_rows() {
  return {parameter("model", Type::word, choice_words<Model>(),
                    "A 2D frame with a PSF for each depth, or a z-stack with a 3D PSF",
                    RLDECON_MEMBER(options.psf.model), parse_choice<Model>),
          choice("convention", "tf and flfm reproduce those programs' numbers",
                 RLDECON_MEMBER(options.psf.convention)),
          recorded_as([](const Job& job) { return recorded(settled_normalize(job.options.psf)); },
                      choice("normalize", "What sums to 1; auto is plane, but none for tf and flfm",
                             RLDECON_MEMBER(options.psf.normalize))),
          per_channel(parameter("psf_background", Type::number, "VALUE|auto|none",
                                "Take the camera offset and the noise floor off a measured PSF",
                                RLDECON_MEMBER(options.psf.background), parse_psf_background)),
          parameter("psf_trim", Type::number, "SHARE",
                    "Zero the PSF's light furthest from any spot, up to this share of each plane",
                    RLDECON_MEMBER(options.psf.trim), within(0.0F, kLargestTrim)),
          per_channel(parameter("psf_origin", Type::wholes, "[Z,]Y,X|auto",
                                "The PSF pixel that a point maps to (default: the middle one)",
                                RLDECON_MEMBER(options.psf.origin),
                                or_auto<decltype(PsfOptions::origin)>(parse_point))),
          recorded_as([](const Job& job) { return recorded(job.options.psf.planes); },
                      setting("planes", Type::ranges, "RANGE",
                              "The PSF's depths to use, from 0: 5:36, ::2 or 3,7,9",
                              RLDECON_MEMBER(planes), parse_ranges))};
}

Rows camera_rows() {
  return {
      or_image([](Options& options, StackView image) { options.camera.offset = image; },
               choosable(per_channel(
                   parameter("offset", Type::number, "VALUE|FILE",
                             "What a pixel reads in the dark; FILE may hold many dark frames",
                             RLDECON_MEMBER(options.camera.offset), within(0.0F))))),
      per_channel(parameter("gain", Type::number, "COUNTS", "Counts for each electron (default 1)",
                            RLDECON_MEMBER(options.camera.gain),
                            [](Text text) { return static_cast<float>(positive(text)); })),
      per_channel(parameter("read_noise", Type::number, "COUNTS", "The deviation of a dark pixel",
                            RLDECON_MEMBER(options.camera.read_noise), within(0.0F))),
      declinable(
          choosable({"hot_pixels", Type::wholes, "Y,X,...", "Leave these pixels out of the fit",
                     parse_hot_pixels, recorded_hot_pixels}))};
}

Rows fit_rows() {
  return {
      choice("boundary", "auto is wrap when the PSF has the frame's size, else pad",
             RLDECON_MEMBER(options.boundary)),
      or_image([](Options& options, StackView image) { options.background = image; },
               per_channel({"background", Type::number, "VALUE|FILE|auto",
                            "Stray light: b in A x + b. Nine levels are a smooth 3 x 3 grid",
                            parse_background, recorded_background})),
      or_image([](Options& options, StackView image) { options.mask = image; },
               {"mask", Type::path, "FILE", "Leave out of the fit the pixels where this image is 0",
                nullptr, [](const Job& /*job*/) { return Json(); }}),
      declinable(choosable({"field_stop", Type::numbers, "Y,X,R,...",
                            "Leave out of the fit the pixels outside these discs", parse_field_stop,
                            recorded_field_stop})),
      toggle("ignore_zeros", "Leave out of the fit the pixels that are exactly 0, as wedges are",
             RLDECON_MEMBER(options.ignore_zeros)),
      declinable(parameter("saturation", Type::number, "LEVEL",
                           "Leave out of the fit the pixels at or above this",
                           RLDECON_MEMBER(options.saturation), within(0.0F))),
      or_image([](Options& options, StackView image) { options.support = image; },
               declinable(
                   choosable(parameter("support", Type::numbers, "Y,X,R|FILE",
                                       "Confine the volume to a disc or a mask, and write its box",
                                       RLDECON_MEMBER(options.support), parse_disc)))),
      declinable(parameter("field", Type::numbers, "Y,X,R",
                           "Write zeros outside this disc, though the support is wider",
                           RLDECON_MEMBER(options.field), parse_disc)),
      parameter("box", Type::whole, "STEP",
                "Write the support in a box about the frame's centre, a multiple of this wide",
                RLDECON_MEMBER(box_step), within(0)),
      {"crop", Type::wholes, "[Z,]Y,X,[D,]H,W", "Write only the box with this corner and size",
       [](Job& job, Text text) {
         job.options.crop = parse_box(text);
         job.crops_depth = split(text, ',').size() == 6;
       },
       recorded_crop}};
}

Rows solver_rows() {
  return {
      {"method", Type::word, "plain|momentum|fast",
       "fast, chosen without -n, needs a sixth of the iterations but more memory",
       [](Job& job, Text text) {
         job.options.method = parse_choice<Method>(text);
         if (job.given.contains("iterations")) return;
         job.run.iterations = default_iterations(*job.options.method);
       },
       // Outputs record momentum as they always have, under its older name.
       [](const Job& job) { return job.options.method == Method::fast ? Json("fast") : Json(); }},
      recorded_as([](const Job& job) { return Json(method_of(job.options) == Method::momentum); },
                  toggle("accelerate", "The same as --method momentum",
                         RLDECON_MEMBER(options.accelerate))),
      parameter("tv", Type::number, "WEIGHT", "Total-variation regularisation, for dim data",
                RLDECON_MEMBER(options.tv_weight), parse_tv_weight)};
}

Rows run_rows() {
  return {
      or_image(nullptr, parameter("init", Type::number, "VALUE|FILE",
                                  "The first estimate: a level, or a volume of the output's shape",
                                  RLDECON_MEMBER(run.start),
                                  [](Text text) { return parse_number<float>(text); })),
      choosable(
          tracking(parameter("stop", Type::number, "TOL",
                             "End when the divergence falls by less than this part; auto picks -n",
                             RLDECON_MEMBER(run.stop_tolerance), within(0.0, 1.0)))),
      toggle("warm_start", "Begin each frame from the volume of the one before",
             RLDECON_MEMBER(warm_start)),
      parameter("lead_in", Type::whole, "N", "Warm up on this many frames before the first",
                RLDECON_MEMBER(lead_in), within(0, 10000))};
}

Rows writing_rows() {
  return {
      setting("format", Type::word, "tif|ome.tif|ome.zarr|h5|npy",
              "For -o DIR/ (default: each input's own)", RLDECON_MEMBER(format), as_is),
      choice("dtype", "The volumes' stored type", RLDECON_MEMBER(write.type)),
      {"scale", Type::number, "FACTOR|auto",
       "For uint16: multiply every volume by this (default 1, or less if that would clip)",
       [](Job& job, Text text) { job.scale = or_auto<decltype(Job::scale)>(positive)(text); },
       [](const Job& job) { return recorded(job.write.scale); }},
      unrecorded(choice("compression", "Lossless, and slower", RLDECON_MEMBER(write.compression))),
      parameter("z_step", Type::number, "MICROMETRES",
                "The depth spacing (default: the input's own)", RLDECON_MEMBER(z_step), positive),
      parameter("pixel_size", Type::numbers, "[Y,]X",
                "The pixel size, in micrometres (default: the input's own)",
                RLDECON_MEMBER(pixel_size), parse_pixel_size),
      parameter("frame_interval", Type::number, "SECONDS",
                "The time from frame to frame to record (default: the input's own)",
                RLDECON_MEMBER(frame_interval), positive)};
}

Rows recording_rows() {
  return {
      setting("frames", Type::ranges, "RANGE",
              "Frames to do, from 0 through all inputs: 7, 100:200 or ::10", RLDECON_MEMBER(frames),
              parse_ranges),
      setting("shard", Type::wholes, "I/N", "Do part I of N, from 0; 'rldecon merge' joins them",
              RLDECON_MEMBER(shard), parse_shard),
      unrecorded(toggle("resume", "Do only the frames that are missing", RLDECON_MEMBER(resume))),
      unrecorded(toggle("dry_run", "Print the outputs, memory and disk that it would take",
                        RLDECON_MEMBER(dry_run))),
      tracking(file("report", "R.json", "Write each frame's status and divergence, and the times",
                    &Job::report)),
      tracking(unrecorded(
          toggle("json", "Print that report to standard output", RLDECON_MEMBER(json))))};
}

Rows device_rows() {
  // More than any machine has cores, and few enough for the system to start.
  constexpr int kMostThreads = 4096;
  return {setting("device", Type::word, "auto|cpu|cuda|cuda:I,J",
                  "Where to compute; auto is the first usable GPU, or else the CPU",
                  RLDECON_MEMBER(devices), parse_devices),
          setting("threads", Type::whole, "N",
                  "CPU threads (default: every core that the process may use)",
                  RLDECON_MEMBER(options.threads), within(0, kMostThreads)),
          unrecorded(choice("simd", "The CPU's instruction set", RLDECON_MEMBER(options.simd))),
          unrecorded(choice("engine", "The CUDA engine", RLDECON_MEMBER(options.cuda_engine))),
          unrecorded(choice("views", "Convolve lenslet by lenslet", RLDECON_MEMBER(options.views))),
          setting("batch", Type::whole, "N",
                  "Frames to solve together (default: as suits the views and the memory)",
                  RLDECON_MEMBER(options.batch), within(1, kLargestBatch)),
          file("cache", "DIR", "Keep PSF spectra in this folder, and reuse them", &Job::cache)};
}

Rows memory_rows() {
  return {setting("memory", Type::size, "LIMIT",
                  "Keep under this, 8G say; a z-stack that needs more is tiled",
                  RLDECON_MEMBER(memory), parse_bytes),
          setting("tile_margin", Type::wholes, "[Z,]Y,X",
                  "How far tiles reach past what they keep (default: the PSF's size)",
                  RLDECON_MEMBER(tile_margin), parse_point)};
}

Rows all_rows() {
  using enum Option::Scope;
  Rows table;
  const auto add = [&](Text group, Option::Scope scope, const Rows& rows) {
    for (const Option& row : rows) {
      table.push_back(row);
      table.back().group = group;
      table.back().scope = scope;
    }
  };
  add("Options", job, main_rows());
  add("Outputs that are not volumes", job, sink_rows());
  add("Without --psf, the optics that the file does not state", job, optics_rows());
  add("Reading", job, reading_rows());
  add("Reading", plan, psf_reading_rows());
  add("The model", psf, psf_rows());
  add("The model", plan, fit_rows());
  add("The camera", plan, camera_rows());
  add("Iterating", plan, solver_rows());
  add("Iterating", job, run_rows());
  add("Writing", job, writing_rows());
  add("Recordings", job, recording_rows());
  add("Resources", plan, device_rows());
  add("Resources", job, memory_rows());
  add("", plan,
      {unrecorded(toggle("track_divergence", "Measure the I-divergence at every iteration",
                         RLDECON_MEMBER(options.track_divergence)))});
  return table;
}

}  // namespace
}  // namespace rldecon::job::rows

const std::vector<rldecon::job::Option>& rldecon::job::option_table() {
  static const std::vector<Option> kTable = rows::all_rows();
  return kTable;
}
