#include "src/job/inputs.hpp"

#include <algorithm>

#include "src/base/box.hpp"
#include "src/formats/json.hpp"
#include "src/job/label_input.hpp"
#include "src/job/optics.hpp"
#include "src/job/output_names.hpp"
#include "src/job/psf_order.hpp"
#include "src/job/psf_resampling.hpp"
#include "src/job/schedule.hpp"
#include "src/spectrum_file/spectrum_file.hpp"

namespace rldecon::job {
namespace {

void note_opened(const io::Hyperstack& stack, output::FileSet& files, Monitor& monitor) {
  for (const std::filesystem::path& part : stack.info().files) files.insert(part);
  for (const std::string& line : stack.info().notes) monitor.note(line);
}

/// If the job picks a channel, a file of several gives that one.
io::Hyperstack open_side_image(const std::string& option, const Job& job, Index channels,
                               Monitor& monitor) try {
  const std::string& input = job.side_images.at(option);
  const std::shared_ptr<io::Dataset> dataset =
      (option == "labels" ? open_labels : open_input)(input, job, monitor);
  io::Selection selection{.all_channels = true, .channel_flag = {}, .axes_flag = {}};
  io::Hyperstack stack(dataset, io::Reading::stack, selection);
  selection.channel = job.image_selection.channel;
  if (stack.dimensions().channels > 1) stack = {dataset, io::Reading::stack, selection};
  if (stack.dimensions().channels == 1 || stack.dimensions().channels == channels) return stack;
  throw InputError(input + ": " + stack.info().describe_axes() +
                   " must have one channel, or one for each PSF");
} catch (const InputError& error) {
  throw InputError(option_named(option).flag() + ": " + error.what());
}

Recording open_recording(const Job& job, const PlanSpec& spec, const output::FileSet& others,
                         Monitor& monitor) {
  const bool volumes = spec.model() == Model::volume;
  RecordingRequest request =
      recording_request(job, volumes ? io::Reading::volumes : io::Reading::frames, others);
  request.channels = spec.channels();
  request.stack_planes =
      volumes && (job.psfs.empty() ? job.z_step.has_value() : spec.first_solved().shape.depth > 1);
  return {std::move(request), monitor};
}

}  // namespace

std::vector<Frame> select_frames(const Job& job, std::vector<Frame> frames) {
  if (job.frames.empty()) return frames;
  std::vector<Index> numbers =
      expand_ranges(job.frames, std::ssize(frames), "--frames: there is no frame");
  std::ranges::sort(numbers);
  std::erase_if(frames, [&](const Frame& frame) {
    return !std::ranges::binary_search(numbers, frame.number);
  });
  return frames;
}

Input with_given_sizes(Input input, const Job& job) {
  io::VoxelSize& size = input.voxel_size;
  if (job.z_step) size.z = job.z_step;
  if (!job.pixel_size.empty()) size = {size.z, job.pixel_size[0], job.pixel_size[1]};
  return input;
}

std::vector<Psf> open_psfs(const std::string& input, const Job& job, output::FileSet& files,
                           Monitor& monitor) {
  files.insert(io::split_input(input).file);
  if (!job.arrays.contains(input) && spectrum_file::is_spectrum_file(input)) {
    const spectrum_file::StoredSpectrum stored = spectrum_file::open_spectrum(input);
    for (const std::string& line : stored.warnings) monitor.warn(line);
    return {{.name = input,
             .shape = stored.source.psf_shape,
             .voxel_size = stored.voxel_size,
             .hash = stored.psf_hash,
             .spectrum = stored.source}};
  }
  const io::Hyperstack stack(open_input(input, job, monitor), io::Reading::stack,
                             job.psf_selection);
  std::size_t reader_bytes = stack.limit_buffers(side_read_ahead_of(job));
  note_opened(stack, files, monitor);
  std::vector<Psf> psfs;
  const std::vector<io::Channel> stated = channels_of_psf(stack);
  for (Index channel = 0; channel < stack.dimensions().channels; ++channel) {
    if (stated[channel].modality == io::Modality::transmitted) {
      psfs.push_back(psf_that_copies());
      continue;
    }
    const PlaneSource planes = stack.planes({.channel = channel});
    psfs.push_back({.name = input,
                    .shape = planes.shape,
                    .voxel_size = stack.info().voxel_size,
                    .hash = io::hash_stack(polling(planes, monitor), job.options.threads),
                    .planes = planes,
                    .is_centred = is_made_psf(stack.info()),
                    .axes_assumed = job.psf_selection.axes.empty() && !stack.info().voxel_size.z,
                    .reader_bytes = std::exchange(reader_bytes, 0),
                    .emission = stated[channel].emission});
  }
  return psfs;
}

bool is_made_psf(const io::DatasetInfo& info) {
  return info.provenance && io::parse_json_object(info.provenance->parameters)
                                .value("psf", nlohmann::json())
                                .is_string();
}

SpectrumCache cache_in(const std::string& folder) {
  if (folder.empty()) return {};
  return [folder](const PlaneSource& psf, Shape frame, const Options& options) {
    return spectrum_file::cached_spectrum(folder, psf, frame, options).source;
  };
}

Inputs open_inputs(Job& job, Monitor& monitor) {
  output::FileSet files(output::FileSet::kWatched);
  std::vector<Psf> psfs;
  for (const std::string& input : job.psfs)
    std::ranges::move(open_psfs(input, job, files, monitor), std::back_inserter(psfs));
  std::optional<Input> optics;
  if (job.psfs.empty()) {
    std::tie(optics, psfs) = psfs_from_optics(job, monitor);
  } else if (!job.optics.empty()) {
    throw InputError(option_named(job.optics.begin()->first).flag() +
                     " is for making a PSF from the optics: give either that or --psf");
  }
  psfs = in_psf_order(std::move(psfs), job, psf_that_copies());
  std::map<std::string, SideImage> images;
  std::optional<io::Hyperstack> labels;
  std::size_t reader_bytes = 0;
  for (const auto& [option, input] : job.side_images) {
    const io::Hyperstack stack = open_side_image(option, job, std::ssize(psfs), monitor);
    reader_bytes += stack.limit_buffers(side_read_ahead_of(job));
    note_opened(stack, files, monitor);
    images.try_emplace(option, option, stack.info().name, stack.dimensions().channels,
                       stack.dimensions().volume,
                       [stack](Index channel, Point corner, MutableStackView box) {
                         stack.read_box({0, channel}, corner, box);
                       });
    if (option == "labels") labels = stack;
  }
  PlanSpec spec(job, std::move(psfs), std::move(images), monitor);
  spec.cache = cache_in(job.cache);

  Recording recording = open_recording(job, spec, files, monitor);
  recording.require_of_each([&](const Input& input) {
    if (optics && !have_same_optics(input, *optics, job)) {
      return input.name + ": its optics or its voxel size differ from those of " + optics->name +
             ". Run it separately, or write only to -o DIR/, without --frames and --report.";
    }
    return job.trusts_psf_order ? "" : wavelength_mismatch(spec.psfs, input, job);
  });
  std::vector<Frame> selected = select_frames(job, recording.frames());
  Input usual = recording.usual_input(selected);
  // Separate z-stacks often differ in depth, but a camera's frames do not differ in size.
  if (!writes_only_frame_files(job) || spec.model() != Model::volume)
    recording.require_shape(usual.dimensions.volume);
  for (Index channel = 0; channel < spec.channels(); ++channel) {
    if (!spec.psfs[channel].copies) continue;
    monitor.note(
        describe_channel(usual.channels[channel], job.image_selection.channel.value_or(channel)) +
        " is transmitted light, so it is copied and not deconvolved");
  }
  return {std::move(files), std::move(spec),     std::move(recording), labels,
          reader_bytes,     std::move(selected), std::move(usual)};
}

void resample_psfs(const Job& job, Inputs& inputs, Monitor& monitor) {
  if (!job.psf_resample) return;
  const Input usual = with_given_sizes(inputs.usual, job);
  const io::VoxelSize& size = usual.voxel_size;
  for (const Frame& frame : inputs.selected) {
    const Input input = with_given_sizes(inputs.recording.input_of(frame), job);
    const io::VoxelSize& own = input.voxel_size;
    if (input.problem.empty() &&
        (sizes_differ(own.y, size.y) || sizes_differ(own.x, size.x) ||
         (input.dimensions.volume.depth > 1 && sizes_differ(own.z, size.z)))) {
      throw InputError("--psf-resample: " + input.name + " and " + usual.name +
                       " differ in voxel size. Run them separately.");
    }
  }
  for (Psf& psf : inputs.spec.psfs) {
    if (psf.recipe.empty()) resample_psf(psf, usual, job.options.threads, monitor);
  }
}

PlanOutline fitted_outline(const Job& job, const Inputs& inputs, const Input& input,
                           const Device& device, Monitor& monitor) {
  const PlanSpec& spec = inputs.spec;
  spec.require_images_fit(input.dimensions.volume);
  for (const Psf& psf : spec.psfs) {
    for (const std::string& line : mismatches(psf, with_given_sizes(input, job)))
      monitor.warn(line);
  }
  try {
    return spec_on(device, spec, {}).outline(input.dimensions.volume);
  } catch (const InputError& error) {
    throw InputError(input.name + " with " + spec.psfs.front().name + ": " + error.what());
  }
}

Point corner_in_volume(const PlanSpec& spec, const std::string& option, Shape frame,
                       const PlanOutline& outline) {
  const SideImage& image = *spec.image(option);
  const Shape shape = image.shape();
  // One plane of labels serves every depth.
  const bool is_flat = option == "labels" && shape.depth == 1;
  const auto matches = [&](Shape other) {
    return shape == Shape{is_flat ? 1 : other.depth, other.height, other.width};
  };
  if (matches(outline.volume)) return {};
  Shape whole = frame;
  if (spec.model() == Model::light_field) whole.depth = outline.volume.depth;
  const Index side = std::max(shape.height, shape.width);
  const Box box = centred_box(frame, side);
  const bool is_box = spec.box_step > 0 && side % spec.box_step == 0 &&
                      matches({whole.depth, box.shape.height, box.shape.width});
  if (matches(whole) || is_box)
    return box.corner - outline.corner + Point{is_flat ? outline.corner.z : 0, 0, 0};
  throw InputError(option_named(option).flag() + " " + image.name() + ": its shape is " +
                   to_string(shape) + ", but the output's is " + to_string(outline.volume) +
                   (whole != outline.volume ? ", or on whole frames " + to_string(whole) : "") +
                   (spec.box_step > 0
                        ? fmt::format(", or a centred box a multiple of {} wide", spec.box_step)
                        : ""));
}

void require_volumes_fit(const PlanSpec& spec, const Input& input, const PlanOutline& outline) {
  for (const auto& [name, image] : spec.images) {
    if (!image.goes_with_frames()) corner_in_volume(spec, name, input.dimensions.volume, outline);
  }
}

io::VoxelSize voxel_size(const Job& job, const Inputs& inputs, const Frame& frame) {
  const Input& own = inputs.recording.input_of(frame);
  Input sized{.voxel_size = (own.problem.empty() ? own : inputs.usual).voxel_size};
  if (inputs.spec.model() == Model::light_field) {
    const Psf& psf = inputs.spec.psfs.front();
    // Another program's PSF may state the size of the camera's pixels, and not the specimen's.
    if (!sized.voxel_size.x && psf.is_centred && psf.shape.depth > 1)
      sized.voxel_size = psf.voxel_size;
    sized.voxel_size.z = depth_spacing(psf);
  }
  return with_given_sizes(sized, job).voxel_size;
}

}  // namespace rldecon::job
