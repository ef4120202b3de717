#include "src/job/record.hpp"

#include <algorithm>

#include "src/base/box.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/hash.hpp"
#include "src/formats/json.hpp"
#include "src/options/option.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/plan_internals.hpp"

namespace rldecon::job {
namespace {

/// Fingerprints hash these keys in this order, after those of the PSF, so the list must never
/// change. Any other option counts only when it is not at its default, which leaves the
/// fingerprints of outputs that were made before it as they are.
constexpr std::array kFrozenKeys{"iterations", "boundary", "init",    "background", "mask",
                                 "saturation", "support",  "crop",    "accelerate", "stop",
                                 "warm_start", "tv",       "channel", "axes",       "dtype",
                                 "scale",      "z_step"};
constexpr std::array kFrozenPsfKeys{"model",          "convention", "normalize",
                                    "psf_background", "psf_origin", "planes"};

void add_parameters(Json& parameters, const Job& job, std::span<const char* const> frozen,
                    bool of_psf) {
  for (const char* name : frozen) parameters[name] = option_named(name).record(job);
  for (const Option& option : option_table()) {
    if (!option.record || (option.scope == Option::Scope::psf) != of_psf) continue;
    if (option.record(job) != option.record({})) parameters[option.name] = option.record(job);
  }
}

Json parameters_of(const Psf& psf) {
  Json parameters;
  add_parameters(parameters, {.options = {.psf = psf.asked_options.value_or(psf.options)}},
                 kFrozenPsfKeys, true);
  return parameters;
}

std::string hash_of(const Json& value) { return io::hash128(json_text(value, -1)); }

/// Records are stored with their keys sorted, and with U+FFFD for bytes that are not UTF-8.
nlohmann::json as_stored(const Json& value) { return nlohmann::json::parse(json_text(value, -1)); }

nlohmann::json default_parameters() {
  Json defaults;
  for (const Option& option : option_table()) {
    if (option.record) defaults[option.name] = option.record({});
  }
  return as_stored(defaults);
}

/// The seconds between the selected frames, if they are evenly spaced.
std::optional<double> selection_interval(const Setup& setup) {
  const std::vector<Frame>& frames = setup.inputs.selected;
  const Index step = frames.size() < 2 ? 1 : frames[1].number - frames[0].number;
  const auto uneven = [step](Frame one, Frame next) { return next.number - one.number != step; };
  const std::optional<double> interval = frame_interval(setup.job, setup.inputs);
  if (!interval || std::ranges::adjacent_find(frames, uneven) != frames.end()) return std::nullopt;
  return *interval * static_cast<double>(step);
}

/// Gives an output whose first voxel is at `corner` the size, channels and place of a frame.
void describe_source(const Setup& setup, const Frame& frame, Point corner,
                     io::WriteOptions& options) {
  const Inputs& inputs = setup.inputs;
  const Input& own = inputs.recording.input_of(frame);
  const Input& input = own.problem.empty() ? own : inputs.usual;
  const auto moved = [](std::optional<double> place, std::optional<double> size, Index voxels) {
    if (voxels == 0) return place;
    return size ? std::optional(place.value_or(0) + *size * static_cast<double>(voxels))
                : std::nullopt;
  };
  io::Position place = input.position;
  // A light field's depths are those of its PSF, which the stage knows nothing of.
  if (inputs.spec.model() == Model::light_field && inputs.spec.psfs.front().shape.depth > 1)
    place.z.reset();
  const auto [z, y, x] = options.voxel_size = voxel_size(setup.job, inputs, frame);
  options.position = {moved(place.z, z, corner.z), moved(place.y, y, corner.y),
                      moved(place.x, x, corner.x), place.unitless_scale, place.unitless_shift};
  options.corner = corner;
  options.channels = input.channels;
}

std::string hash_of(const SideImage& image) {
  std::string hashes;
  for (Index channel = 0; channel < image.channels(); ++channel)
    hashes += (channel == 0 ? "" : ",") + io::hash_stack(image.planes(channel));
  return hashes;
}

bool has_faint_voxels(const Setup& setup) try {
  PlanSpec spec = spec_on({DeviceKind::cpu}, setup.inputs.spec, {});
  if (setup.outline.boundary == Boundary::pad || spec.options.saturation) return true;
  if (spec.image("mask") == nullptr) return false;
  spec.cache = nullptr;
  spec.options.crop.reset();
  const Box frame{{}, setup.inputs.usual.dimensions.volume};
  for (Index channel = 0; channel < spec.channels(); ++channel) {
    Plan plan = spec.make_plan(channel, frame);
    Stack pixels(frame.shape);
    std::ranges::fill(pixels.mutable_view().samples(), 1.0F);
    const Stack all = plan.back_project(pixels);
    const Stack mask = spec.image("mask")->read(channel, frame);
    for (Index i = 0; i < frame.shape.size(); ++i)
      pixels.mutable_view().data[i] = mask.view().data[i % mask.shape().size()] != 0 ? 1 : 0;
    const Stack seen = plan.back_project(pixels);
    // This leaves a margin over 1%.
    const auto is_plain = [](float part, float whole) { return part >= 0.02F * whole; };
    if (!std::ranges::equal(seen.view().samples(), all.view().samples(), is_plain)) return true;
  }
  return false;
} catch (const OutOfMemory&) {
  return true;
}

bool has_damped_voxels(const Setup& setup) try {
  PlanSpec spec = spec_on({DeviceKind::cpu}, setup.inputs.spec, {});
  if (spec.image("mask") == nullptr && !has_mask(spec.options)) return false;
  spec.cache = nullptr;
  spec.options.warn = spec.options.warn_of_frame = nullptr;
  const Box whole{{}, setup.inputs.usual.dimensions.volume};
  FrameReader reader(setup.inputs.recording);
  for (Index channel = 0; channel < spec.channels(); ++channel) {
    Plan plan = spec.make_plan(channel, whole);
    if (PlanInternals::mask_damps_voxels(plan)) return true;
    if (!spec.options.saturation) continue;
    // The mask's share of a voxel's light then depends on what each frame saturates.
    Stack pixels(whole.shape);
    for (const Frame& frame : setup.inputs.selected) {
      try {
        reader.read(frame, channel, {}, pixels.mutable_view());
        plan.start(pixels);
      } catch (const InputError&) {
        continue;  // It has no volume.
      }
      if (PlanInternals::mask_damps_voxels(plan)) return true;
    }
  }
  return false;
} catch (const OutOfMemory&) {
  return true;
}

bool crop_exceeds_support(const Setup& setup) {
  PlanSpec spec = spec_on({DeviceKind::cpu}, setup.inputs.spec, {});
  if (!spec.options.crop || !spec.has_support()) return false;
  spec.options.crop.reset();
  const PlanOutline uncropped = spec.outline(setup.inputs.usual.dimensions.volume);
  const Box support{uncropped.corner, uncropped.volume};
  std::optional<Box> both = support;
  enclose(both, {setup.outline.corner, setup.outline.volume});
  return both != support;
}

/// Only an earlier release's outputs raise these questions, and each is answered once.
std::function<bool()> on_demand(bool (*question)(const Setup&), const Setup& setup) {
  return [answer = std::async(std::launch::deferred, question, std::cref(setup)).share()] {
    return answer.get();
  };
}

output::Source source_of(const Setup& setup, FrameSurvey& survey) {
  const Recording& recording = setup.inputs.recording;
  const auto is_anywhere = [](const auto& named) { return named.second->info().has_unknown_file; };
  return {[&](Index number) { return survey.hash(number); },
          [&](Index number) { return recording.describe(recording.frames()[number]); },
          [&](Index number) { return recording.input_of(recording.frames()[number]).name; },
          [&] {
            std::vector<output::StoredFrame> frames;
            for (const FrameFacts& frame : survey.sample()) {
              if (!frame.is_bad)
                frames.push_back({setup.inputs.selected[frame.position].number, frame.hash});
            }
            return frames;
          },
          on_demand(has_faint_voxels, setup),
          on_demand(has_damped_voxels, setup),
          on_demand(crop_exceeds_support, setup),
          setup.inputs.usual.dimensions.volume.depth,
          survey.sample_size(),
          std::ranges::any_of(setup.job.arrays, is_anywhere)};
}

}  // namespace

Json run_parameters(const Job& job, const PlanSpec& spec) {
  const Json first = parameters_of(spec.psfs.front());
  Json parameters = first;
  Json hashes = Json::array();
  for (const Psf& psf : spec.psfs) {
    // Spectrum files may each have been made with other options.
    const Json own = parameters_of(psf);
    if (own != first) parameters["psf_options"][std::to_string(hashes.size())] = own;
    hashes.push_back(psf.hash);
  }
  parameters["psf"] = {{"hash", hashes}};
  add_parameters(parameters, job, kFrozenKeys, false);
  for (const auto& [name, image] : spec.images) {
    if (option_named(name).record) parameters[name] = {{"hash", hash_of(image)}};
  }
  return parameters;
}

Json file_names(const PlanSpec& spec, const std::function<std::string(const std::string&)>& shown) {
  Json names;
  for (const Psf& psf : spec.psfs) names["psf"].push_back(shown(psf.name));
  for (const auto& [name, image] : spec.images) names[name] = shown(image.name());
  return names;
}

Json psf_recipes(const PlanSpec& spec) {
  Json recipes;
  for (const Psf& psf : spec.psfs) recipes.push_back(Json::parse(psf.recipe));
  return recipes;
}

Json describe_selection(const Recording& recording, std::span<const Frame> frames) {
  // The text of a JSON array, made a piece at a time because a recording may be long.
  std::string list;
  for (const Frame& frame : frames) {
    const std::filesystem::path input = recording.input_of(frame).name;
    list += (list.empty() ? "[" : ",") + json_text({input.filename().string(), frame.index}, -1);
  }
  return {{"first", frames.front().number},
          {"last", frames.back().number},
          {"hash", io::hash128(list + "]")}};
}

void require_expected(const Setup& setup) {
  if (setup.job.expected_parameters.empty()) return;
  Json now = setup.parameters;
  now["frames"] = describe_selection(setup.inputs.recording, setup.inputs.selected);
  const std::string change = output::first_change(
      io::parse_json_object(setup.job.expected_parameters), as_stored(now), default_parameters());
  if (!change.empty()) throw InputError(change + " since the job was checked");
}

std::span<const Frame> own_frames(const Setup& setup) {
  const std::vector<Frame>& all = setup.inputs.selected;
  return {all.begin() + setup.job.shard.begin(std::ssize(all)),
          all.begin() + setup.job.shard.end(std::ssize(all))};
}

output::Wanted wanted_output(const Setup& setup, FrameSurvey& survey, const OutputKind& kind) {
  const Job& job = setup.job;
  const Inputs& inputs = setup.inputs;
  const bool is_volumes = kind.own.is_null();
  output::Wanted wanted{kind.path,
                        job.write.overwrite || (job.replaces_volumes && is_volumes)
                            ? output::Mode::overwrite
                        : job.resume || job.replaces_volumes ? output::Mode::resume
                                                             : output::Mode::create,
                        job.write};
  Json decisive = setup.parameters;
  if (!is_volumes) {
    wanted.write.type = io::OutputType::float32;
    wanted.write.scale = 1;
    // One --compression serves all outputs, so it passes over a format that has none.
    if (io::lower_case_extension(kind.path) == ".npy")
      wanted.write.compression = io::Compression::none;
    decisive["scale"] = 1.0;
    if (kind.is_one_file) decisive["dtype"] = to_string(wanted.write.type);
    decisive.update(kind.own);
  }
  // What is recorded besides, and not compared.
  Json remarks = kind.remarks;
  if (!setup.choices.made.empty()) {
    remarks["auto"] = setup.choices.flags();
    remarks["choices"] = recorded_choices(setup.choices);
  }
  if (job.psfs.empty()) remarks["optics"] = psf_recipes(inputs.spec);
  const std::span<const Frame> frames = kind.is_shared ? inputs.selected : own_frames(setup);
  if (kind.is_one_file && !kind.is_shared && job.shard.count > 1) {
    // With this, the shards can be joined into the file that one run would have written.
    decisive["frames"] = describe_selection(inputs.recording, inputs.selected);
    std::vector<io::FrameHash> sample;
    for (const FrameFacts& frame : survey.sample()) sample.push_back(frame.is_bad ? 0 : frame.hash);
    remarks["shard"] = {{"begin", frames.data() - inputs.selected.data()},
                        {"total", inputs.selected.size()},
                        {"frames", decisive["frames"]},
                        {"fingerprint", hash_of(decisive)},
                        {"sample_hashes", io::to_hex(sample)}};
  }
  if (kind.is_one_file) decisive["frames"] = describe_selection(inputs.recording, frames);
  remarks["files"] = file_names(inputs.spec, io::without_folders);
  remarks["files"]["image"] = io::without_folders(inputs.recording.input_of(frames.front()).name);

  describe_source(setup, inputs.selected.front(), setup.outline.corner, wanted.write);
  wanted.write.frame_interval = selection_interval(setup);
  wanted.write.fingerprint = hash_of(decisive);
  wanted.decisive = as_stored(decisive);
  wanted.defaults = default_parameters();
  decisive.update(remarks);
  wanted.write.parameters = json_text(decisive, -1);
  for (const Frame& frame : frames) wanted.frames.push_back(frame.number);
  for (const Frame& frame : own_frames(setup)) wanted.own_frames.push_back(frame.number);
  wanted.source = source_of(setup, survey);
  return wanted;
}

void describe_frame(const Setup& setup, const FrameRecord& record, Point corner,
                    io::WriteOptions& options) {
  Json recorded = Json::parse(options.parameters);
  recorded["files"]["image"] =
      io::without_folders(setup.inputs.recording.input_of(record.frame).name);
  recorded["frame"] = record.frame.index;
  if (record.tile) recorded["tile"] = json_of(*record.tile);
  options.parameters = json_text(recorded, -1);
  describe_source(setup, record.frame, corner, options);
}

}  // namespace rldecon::job
