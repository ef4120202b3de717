#include "src/job/batch.hpp"

#include <algorithm>

#include "src/base/host_memory.hpp"
#include "src/device/cuda/backend.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/auto_scale.hpp"
#include "src/job/psf_resampling.hpp"
#include "src/job/record.hpp"

namespace rldecon::job {
namespace {

std::vector<DeviceChoice> start_devices(const Job& job) {
  std::vector<DeviceChoice> choices;
  for (const Device& asked : job.devices) {
    const Device device = choices.emplace_back(choose_device(asked)).device;
    if (device.kind == DeviceKind::cuda && !job.dry_run) cuda::warm_up(device.index);
  }
  return choices;
}

io::VoxelSize with_given_sizes(io::VoxelSize size, const Job& job) {
  if (job.z_step) size.z = job.z_step;
  if (!job.pixel_size.empty()) size = {size.z, job.pixel_size[0], job.pixel_size[1]};
  return size;
}

Recording open_recording(const Job& job, const PlanSpec& spec, FileSet others, Monitor& monitor) {
  // The sinks' own files are not frames either, where they lie among them.
  for (const std::string& file : {job.projections, job.summary, job.traces}) {
    if (!file.empty()) others.insert(file);
  }
  const bool volumes = spec.model() == Model::volume;
  const Psf& psf = spec.psfs.front();
  io::Selection selection = job.image_selection;
  selection.all_channels = true;
  return Recording({.names = job.images,
                    .pattern = job.pattern,
                    .arrays = job.arrays,
                    .reading = volumes ? io::Reading::volumes : io::Reading::frames,
                    .selection = selection,
                    .channels = spec.channels(),
                    .stack_planes = volumes && psf.shape.depth > 1,
                    .advise_model = !job.given.contains("model") && !psf.spectrum,
                    .other_inputs = std::move(others),
                    .read_ahead = read_ahead_of(job)},
                   monitor);
}

}  // namespace

Batch::Batch(Job given, Monitor& its_monitor)
    : job(std::move(given)),
      monitor(its_monitor),
      starting_devices(std::async(std::launch::async, start_devices, std::cref(job))),
      spec(job, other_inputs, monitor),
      recording(open_recording(job, spec, other_inputs, monitor)) {
  choose_resources();
  select_frames();
  usual = &recording.usual_input(selected);
  // Separate z-stacks often differ in depth, but a camera's frames do not differ in size.
  const bool only_volumes = job.projections.empty() && job.summary.empty() && job.traces.empty();
  if (!writes_folder() || !only_volumes || spec.model() != Model::volume) {
    recording.require_shape(usual->dimensions.volume);
  }
  if (job.automatic || !job.to_choose.empty()) {
    require_images_fit(*usual);
    choices = choose(*this);
  } else {
    advise_auto(*this);
    if (job.psf_resample) resample_psfs();
  }
  const PlanOutline outline = checked_outline(*usual);
  volume = outline.volume;
  corner = outline.corner;
  if (job.scales_to_fit) job.write.scale = choose_scale(*this);
  parameters = run_parameters(job, spec);
  require_expected(*this);
  if (records.empty()) return;
  open_sinks();
  reader_ = FrameReader(recording);  // This frees the reader's buffers, which no schedule counts.
  group_frames();
}

void Batch::select_frames() {
  selected = recording.frames();
  if (!job.frames.empty()) {
    std::vector<Index> numbers =
        expand_ranges(job.frames, std::ssize(selected), "--frames: there is no frame");
    std::ranges::sort(numbers);
    std::erase_if(selected, [&](const Frame& frame) {
      return !std::ranges::binary_search(numbers, frame.number);
    });
  }
  const Index begin = job.shard.begin(std::ssize(selected));
  const Index end = job.shard.end(std::ssize(selected));
  records.reserve(static_cast<std::size_t>(end - begin));
  for (Index position = begin; position < end; ++position) {
    records.push_back({selected[static_cast<std::size_t>(position)], position, position - begin});
  }
}

void Batch::choose_resources() {
  devices = starting_devices.get();
  for (const DeviceChoice& choice : devices) resources.devices.push_back(choice.device);
  if (job.memory) {
    resources.limit = {*job.memory, *job.memory};
  } else if (const std::optional<std::size_t> machine = host_memory_limit()) {
    // The rest is for the system, and for the pages of the files being written.
    resources.limit.host = *machine / 10 * 9;
  }
  resources.reader_bytes = recording.reader_bytes();
  for (const Psf& psf : spec.psfs) resources.reader_bytes += psf.reader_bytes;
  for (const auto& [name, image] : spec.images) resources.reader_bytes += image.reader_bytes();
  resources.sinks = &sinks;
  resources.tile_margin = job.tile_margin;
}

void Batch::resample_psfs() {
  Input sized = *usual;
  sized.voxel_size = with_given_sizes(usual->voxel_size, job);
  const io::VoxelSize& size = sized.voxel_size;
  for (const Frame& frame : selected) {
    const Input& input = recording.input_of(frame);
    const io::VoxelSize own = with_given_sizes(input.voxel_size, job);
    if (input.problem.empty() &&
        (sizes_differ(own.y, size.y) || sizes_differ(own.x, size.x) ||
         (input.dimensions.volume.depth > 1 && sizes_differ(own.z, size.z)))) {
      throw InputError("--psf-resample: " + input.name + " and " + usual->name +
                       " differ in voxel size. Run them separately.");
    }
  }
  for (Psf& psf : spec.psfs) {
    resources.reader_bytes -= psf.reader_bytes;
    resample_psf(psf, sized, job.options.threads, monitor);
    resources.reader_bytes += psf.reader_bytes;
  }
}

void Batch::fit_psfs() {
  if (job.psf_resample) resample_psfs();
  // Until there is a support, the output's shape is not known.
  (void)fitted_outline(*usual);
}

void Batch::require_images_fit(const Input& input) const {
  for (const auto& [name, image] : spec.images) {
    if (image.goes_with_frames()) image.require_fit(input.dimensions.volume);
  }
}

PlanOutline Batch::fitted_outline(const Input& input) const {
  const Shape frame = input.dimensions.volume;
  require_images_fit(input);
  Input sized = input;
  sized.voxel_size = with_given_sizes(input.voxel_size, job);
  for (const Psf& psf : spec.psfs) {
    for (const std::string& line : mismatches(psf, sized)) monitor.warn(line);
  }
  try {
    return spec_on(resources.devices.front(), spec, {}).outline(frame);
  } catch (const InputError& error) {
    throw InputError(input.name + " with " + spec.psfs.front().name + ": " + error.what());
  }
}

PlanOutline Batch::checked_outline(const Input& input) const {
  const PlanOutline outline = fitted_outline(input);
  // Labels may also be drawn on whole frames.
  Shape whole = input.dimensions.volume;
  if (spec.model() == Model::light_field) whole.depth = outline.volume.depth;
  for (const auto& [name, image] : spec.images) {
    if (image.goes_with_frames()) continue;
    image.require_output_shape(outline.volume, name == "labels" ? whole : outline.volume);
  }
  return outline;
}

void Batch::open_sinks() {
  if (!job.output.empty()) sinks.push_back(open_volumes(*this));
  if (!job.projections.empty()) sinks.push_back(open_projections(*this));
  if (!job.traces.empty()) sinks.push_back(open_traces(*this));
  if (!job.summary.empty()) sinks.push_back(open_summary(*this));
  if (!job.preview.empty()) sinks.push_back(open_preview(*this));
  if (!job.report.empty()) claim_output(job.report);
  for (FrameRecord& record : records) {
    if (std::ranges::all_of(sinks, [&](const auto& sink) { return sink->has(record); })) {
      record.status = FrameStatus::skipped;
    }
  }
}

void Batch::claim_output(const std::filesystem::path& file) {
  refuse_input_as_output(file, other_inputs);
  refuse_input_as_output(file, recording.files());
  if (!outputs.insert(file)) throw InputError(file.string() + ": two outputs have this name");
}

void Batch::group_frames() {
  for (FrameRecord& record : records) {
    if (record.status != FrameStatus::pending) continue;
    const Input* input = &recording.input_of(record.frame);
    if (!input->problem.empty()) input = usual;
    const Shape shape = input->dimensions.volume;
    auto group = std::ranges::find_if(
        groups, [&](const FrameGroup& known) { return known.schedule.frame == shape; });
    if (group == groups.end()) {
      if (shape != usual->dimensions.volume) (void)checked_outline(*input);
      group = groups.insert(group, {.schedule = {.frame = shape}});
    }
    group->records.push_back(&record);
  }
  for (FrameGroup& group : groups) {
    group.schedule =
        choose_schedule(spec, group.schedule.frame, std::ssize(group.records), resources);
  }
}

Index Batch::count(FrameStatus status) const {
  return std::ranges::count(records, status, &FrameRecord::status);
}

bool Batch::writes_folder() const {
  std::error_code ignored;
  if (io::zarr::has_store_name(job.output) &&
      (std::filesystem::is_empty(job.output, ignored) || io::zarr::is_store(job.output)))
    return false;
  return job.output.ends_with('/') || std::filesystem::is_directory(job.output, ignored);
}

bool Batch::shards_share(const std::filesystem::path& output) const {
  return job.shard.count > 1 && io::zarr::has_store_name(output);
}

bool Batch::writes_file_a_frame() const {
  return !job.output.empty() && (selected.size() == 1 || writes_folder());
}

io::VoxelSize Batch::voxel_size(const Frame& frame) const {
  const Input& own = recording.input_of(frame);
  io::VoxelSize size = (own.problem.empty() ? own : *usual).voxel_size;
  if (spec.model() == Model::light_field) size.z = depth_spacing(spec.psfs.front());
  return with_given_sizes(size, job);
}

std::optional<double> Batch::frame_interval() const {
  return job.frame_interval ? job.frame_interval : usual->frame_interval;
}

std::string Batch::hash_if_readable(const Frame& frame) const {
  monitor.poll();
  // Single-file outputs all ask for the hashes of the same few frames. A folder of volumes asks for
  // every frame's, but only once.
  constexpr std::size_t kMostRemembered = 32;
  if (const auto known = hashes_.find(frame.number); known != hashes_.end()) return known->second;
  std::string hash;
  try {
    hash = reader_.hash(frame);
  } catch (const InputError&) {
    // The error is reported later, if the frame is still to be done.
  }
  if (hashes_.size() == kMostRemembered) hashes_.clear();
  return hashes_[frame.number] = hash;
}

}  // namespace rldecon::job
