#include "apps/run/assignment.hpp"

#include <algorithm>

#include "apps/cli/console.hpp"
#include "apps/run/inputs.hpp"
#include "apps/run/parameters.hpp"
#include "apps/run/preview_maker.hpp"
#include "src/core/host_memory.hpp"
#include "src/io/folder.hpp"

namespace rldecon::app {

Assignment::Assignment(const RunSettings& given)
    : settings(given),
      recipe(open_recipe(settings, other_inputs)),
      recording(open_recording(settings, recipe, other_inputs)) {
  choose_resources();
  select_frames();
  const job::OutputKind kind = output_kind();
  const job::Input& usual = recording.usual_input(selected);
  // Separate z-stacks often differ in depth, but a camera's frames do not differ in size.
  if (kind != job::OutputKind::folder || recipe.model() != Model::volume) {
    recording.require_shape(usual.dimensions.volume);
  }
  const PlanOutline outline = checked_outline(usual);
  parameters = run_parameters(settings, recipe);
  if (records.empty()) return;
  plan_outputs(kind, outline.volume);
  check_extra_outputs();
  group_frames(usual);
}

void Assignment::select_frames() {
  selected = recording.frames();
  if (!settings.frames.empty()) {
    std::vector<Index> numbers;
    try {
      numbers = expand_ranges(settings.frames, std::ssize(selected));
    } catch (const InputError& error) {
      throw InputError(std::string("--frames: frame ") + error.what());
    }
    std::ranges::sort(numbers);
    std::erase_if(selected, [&](const job::Frame& frame) {
      return !std::ranges::binary_search(numbers, frame.number);
    });
  }
  const Index begin = settings.shard.begin(std::ssize(selected));
  const Index end = settings.shard.end(std::ssize(selected));
  records.reserve(static_cast<std::size_t>(end - begin));
  for (Index position = begin; position < end; ++position) {
    records.push_back({selected[static_cast<std::size_t>(position)], position});
  }
}

void Assignment::choose_resources() {
  for (const Device& device : settings.devices) {
    devices.push_back(choose_device(device));
    resources.devices.push_back(devices.back().device);
  }
  if (settings.memory) {
    resources.limit = {*settings.memory, *settings.memory};
  } else if (const std::optional<std::size_t> machine = host_memory_limit()) {
    // The rest is for the system, and for the pages of the files being written.
    resources.limit.host = *machine / 10 * 9;
  }
  if (!settings.preview.empty()) resources.reserved_bytes = PreviewMaker::bytes(recipe.channels());
  resources.tile_margin = settings.tile_margin;
}

job::OutputKind Assignment::output_kind() const {
  std::error_code ignored;
  if (settings.output.ends_with('/') || std::filesystem::is_directory(settings.output, ignored)) {
    return job::OutputKind::folder;
  }
  if (!settings.extension.empty()) {
    throw InputError("--format is for -o DIR/; a single output takes the format of its extension");
  }
  try {
    (void)io::output_format(settings.output);
  } catch (const InputError& error) {
    throw InputError(error.what() + std::string("\nFor a folder, end the name with '/'."));
  }
  return selected.size() > 1 ? job::OutputKind::recording : job::OutputKind::file;
}

PlanOutline Assignment::checked_outline(const job::Input& input) const {
  check_recipe(recipe, input);
  PlanOutline outline;
  try {
    outline =
        job::recipe_on(resources.devices.front(), recipe, {}).outline(input.dimensions.volume);
  } catch (const InputError& error) {
    throw InputError(input.name + " with " + recipe.psfs.front().name + ": " + error.what());
  }
  if (recipe.start && recipe.start->shape() != outline.volume) {
    throw InputError("--init " + recipe.start->name() + ": its shape is " +
                     to_string(recipe.start->shape()) + ", but the output's is " +
                     to_string(outline.volume));
  }
  return outline;
}

void Assignment::plan_outputs(job::OutputKind kind, Shape volume) {
  const bool one_file = kind == job::OutputKind::recording;
  Json decisive = parameters;
  if (one_file) {
    // By file name alone, so that a recording can be resumed from another folder or machine.
    Json frames = Json::array();
    for (const job::FrameRecord& record : records) {
      const std::filesystem::path input = recording.input_of(record.frame).name;
      frames.push_back({input.filename().string(), record.frame.index});
    }
    decisive["frames"] = {{"first", records.front().frame.number},
                          {"last", records.back().frame.number},
                          {"hash", hash_of(frames)}};
  }
  const auto options = [this, decisive, one_file,
                        fingerprint = hash_of(decisive)](const job::FrameRecord& record) {
    Json recorded = decisive;
    recorded["files"] = file_names(recipe);
    recorded["files"]["image"] = recording.input_of(record.frame).name;
    if (!one_file) recorded["frame"] = record.frame.index;
    recorded["input_hash"] = record.input_hash;
    if (record.tile) recorded["tile"] = json_of(*record.tile);
    io::WriteOptions write = settings.write;
    write.voxel_size = voxel_size(one_file ? selected.front() : record.frame);
    write.parameters = json_text(recorded, -1);
    write.fingerprint = fingerprint;
    return write;
  };
  outputs.emplace(
      job::OutputRequest{
          .kind = kind,
          .path = settings.output,
          .extension = settings.extension,
          .dimensions = {one_file ? std::ssize(records) : 1, recipe.channels(), volume},
          .options = options,
          .explain_change =
              [decisive](const std::string& earlier) { return explain_change(earlier, decisive); },
          .input_hash = recorded_input_hash,
          .warn = warn},
      recording, records);
}

void Assignment::check_extra_outputs() const {
  if (!settings.preview.empty() && io::lower_case_extension(settings.preview) != ".png") {
    throw InputError("--preview " + settings.preview + ": the name must end in .png");
  }
  job::FileSet extras;
  for (const std::string& file : {settings.preview, settings.report}) {
    if (file.empty()) continue;
    job::refuse_input_as_output(file, recording.files());
    if (outputs->files().contains(file) || !extras.insert(file)) {
      throw InputError(file + ": two outputs have this name");
    }
  }
}

void Assignment::group_frames(const job::Input& usual) {
  for (job::FrameRecord& record : records) {
    if (record.status != job::FrameStatus::pending) continue;
    const job::Input* input = &recording.input_of(record.frame);
    if (!input->problem.empty()) input = &usual;
    const Shape shape = input->dimensions.volume;
    auto group = std::ranges::find_if(
        groups, [&](const FrameGroup& known) { return known.schedule.frame == shape; });
    if (group == groups.end()) {
      if (shape != usual.dimensions.volume) (void)checked_outline(*input);
      group = groups.insert(group, {.schedule = {.frame = shape}});
    }
    group->records.push_back(&record);
  }
  for (FrameGroup& group : groups) {
    group.schedule =
        job::choose_schedule(recipe, group.schedule.frame, std::ssize(group.records), resources);
  }
}

io::VoxelSize Assignment::voxel_size(const job::Frame& frame) const {
  const job::Input& own = recording.input_of(frame);
  io::VoxelSize size = (own.problem.empty() ? own : recording.usual_input(selected)).voxel_size;
  if (recipe.model() == Model::light_field) size.z = job::depth_spacing(recipe.psfs.front());
  if (settings.z_step) size.z = settings.z_step;
  return size;
}

std::uint64_t Assignment::frame_bytes(const FrameGroup& group) const {
  return io::output_bytes({1, recipe.channels(), group.schedule.outline.volume}, settings.write);
}

std::uint64_t Assignment::disk_bytes() const {
  std::uint64_t bytes = 0;
  for (const FrameGroup& group : groups) bytes += frame_bytes(group) * group.records.size();
  return bytes;
}

Index Assignment::count(job::FrameStatus status) const {
  return std::ranges::count(records, status, &job::FrameRecord::status);
}

}  // namespace rldecon::app
