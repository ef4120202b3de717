#include "src/job/recording.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/text.hpp"
#include "src/job/folder_listing.hpp"
#include "src/job/output_names.hpp"

namespace rldecon::job {
namespace {

void require_channels(const io::Hyperstack& stack, Index psfs, const io::Selection& selection) {
  const Index channels = stack.dimensions().channels;
  if (channels == psfs || psfs == 0) return;
  std::string advice =
      "Give --psf once for each channel, or pick one with --channel (and with --psf-channel if "
      "the PSF has several).";
  if (selection.channel) {
    advice = "With --channel, give only that channel's --psf, or pick it with --psf-channel.";
  } else if (stack.info().colours_may_be_planes && selection.axes.empty()) {
    advice = "If they are frames or slices, give --axes TYX or ZYX. If colours, pick a --channel.";
  }
  throw InputError(stack.info().name + ": " + stack.info().describe_axes() + " has " +
                   (channels == 1 ? "one channel" : std::to_string(channels) + " channels") +
                   " to do, and the PSF has " + std::to_string(psfs) + ".\n" + advice);
}

bool suits_one_reader(const io::Hyperstack& stack) {
  // One thread decodes hundreds of smaller frames a second.
  constexpr Index kLargeFrame = Index{512} * 512;
  const io::Dimensions& size = stack.dimensions();
  // A reader that decodes several frames at once keeps more when it is allowed to.
  return size.channels * size.volume.size() < kLargeFrame ||
         (size.frames > 1 && stack.limit_buffers({SIZE_MAX, 1}) > stack.limit_buffers({0, 1}));
}

}  // namespace

std::shared_ptr<io::Dataset> open_input(const std::string& name, const Job& job, Monitor& monitor) {
  if (job.arrays.contains(name)) return job.arrays.at(name);
  if (!io::is_plain_folder(name)) return io::open_dataset(name);
  output::FileSet others;
  for (const auto* names : {&job.images, &job.psfs}) {
    for (const std::string& other : *names) others.insert(io::split_input(other).file);
  }
  for (const auto& [option, other] : job.side_images) others.insert(io::split_input(other).file);
  return io::open_planes(name, list_folder(name, {}, others, monitor).files);
}

io::ReadLimits read_ahead_of(const Job& job) {
  return {(job.memory ? *job.memory : host_memory_limit().value_or(SIZE_MAX)) / 8,
          job.options.threads};
}

RecordingRequest recording_request(const Job& job, io::Reading reading,
                                   const output::FileSet& others) {
  io::Selection selection = job.image_selection;
  selection.all_channels = true;
  return {.names = job.images,
          .pattern = job.pattern,
          .arrays = job.arrays,
          .reading = reading,
          .selection = selection,
          .channels = 0,
          .other_inputs = others,
          .read_ahead = read_ahead_of(job),
          .every_image = writes_only_frame_files(job),
          .only = job.only_inputs};
}

std::string describe_channel(const io::Channel& channel, Index number) {
  return fmt::format("channel {}{}", number,
                     channel.name.empty() ? "" : " " + io::excerpt(channel.name));
}

Recording::Recording(RecordingRequest request, Monitor& monitor) : request_(std::move(request)) {
  bool has_folder = false;
  for (const std::string& name : request_.names) {
    if (io::is_plain_folder(name)) {
      has_folder = true;
      add_folder(name, monitor);
      continue;
    }
    // A shell's wildcard may have matched the PSF by accident. The user may also have named it on
    // purpose, so this only warns.
    if (request_.names.size() > 1 && request_.other_inputs.contains(name)) {
      monitor.warn(name + " is named as a frame, and is another file of this run too. Given the " +
                   "folder in place of its files, rldecon would leave it out.");
    }
    add_input({name}, monitor);
  }
  if (!has_folder && !request_.pattern.empty()) {
    throw InputError("--pattern picks among the files of a folder, but no input is a folder");
  }
  require_countable(usual_input(frames_));
  if (request_.stack_planes) warn_of_lone_planes(monitor);
}

/// A file that cannot be opened would renumber all later frames, unless it is plainly one of a
/// series of files with a frame each.
void Recording::require_countable(const Input& usual) const {
  const bool has_series = std::ssize(frames_) > std::ssize(inputs_);
  std::uintmax_t largest = usual.dimensions.channels * usual.dimensions.volume.size();
  const auto size_of = [](const Input& input) {
    std::error_code unknown;
    const std::uintmax_t size =
        std::filesystem::file_size(io::split_input(input.name).file, unknown);
    return unknown ? 0 : size;
  };
  for (const Input& input : inputs_) {
    if (input.is_counted) largest = std::max(largest, size_of(input));
  }
  for (const Input& input : inputs_) {
    if (input.is_counted || (!has_series && size_of(input) < largest + largest / 2)) continue;
    throw InputError(input.problem +
                     "\nIts frames cannot be counted, so later ones would get the "
                     "wrong numbers. Repair it, or leave it out.");
  }
}

void Recording::warn_of_lone_planes(Monitor& monitor) const {
  const auto planes = std::ranges::count_if(inputs_, [](const Input& input) {
    return input.problem.empty() && input.dimensions.frames * input.dimensions.volume.depth == 1;
  });
  if (planes < 2) return;
  monitor.warn(std::to_string(planes) +
               " inputs are single planes, and each is deconvolved alone " +
               "with the 3D PSF. If they are the slices of one stack, give their folder, with " +
               "--pattern if it holds other files.");
}

void Recording::add_folder(const std::string& folder, Monitor& monitor) {
  FolderListing listing = list_folder(folder, request_.pattern, request_.other_inputs, monitor);
  if (request_.pattern.empty()) warn_of_channels(folder, listing, monitor);
  if (request_.stack_planes && listing.are_single_planes) {
    monitor.note(folder + ": its files are single planes, so they are read as one z-stack");
    return add_input({.name = folder, .planes = std::move(listing.files)}, monitor);
  }
  if (const auto doubt = io::name_order_note(listing.files)) monitor.note(folder + ": " + *doubt);
  for (const std::filesystem::path& file : listing.files) add_input({file.string()}, monitor);
}

std::shared_ptr<io::Dataset> Recording::open_dataset(const Input& input) const {
  if (request_.arrays.contains(input.name)) return request_.arrays.at(input.name);
  return input.planes.empty() ? io::open_dataset(input.name)
                              : io::open_planes(input.name, input.planes);
}

void Recording::add_input(Input input, Monitor& monitor) {
  monitor.poll();
  const auto [file, member] = io::split_input(input.name);
  if (member.empty() && series_parts_.contains(file)) return;
  files_.insert(file);
  const auto image = request_.only.lower_bound(input.name + ":");
  if (!request_.only.empty() && !request_.only.contains(input.name) &&
      (image == request_.only.end() || !image->starts_with(input.name + ":")))
    return;
  if (!member.empty()) input.suffix = position_suffix(images_in(file), member);
  try {
    const std::shared_ptr<io::Dataset> dataset = open_dataset(input);
    if (const std::vector<std::string>& images = dataset->info().images;
        images.size() > 1 && member.empty() && input.planes.empty()) {
      if (request_.every_image) return add_images(input.name, monitor);
      if (request_.names.size() == 1 && inputs_.empty())
        monitor.note(fmt::format("{}: with only -o DIR/, all {} of its images are done", input.name,
                                 images.size()));
    }
    input.stamp = output::stamp_of(dataset->info().files);
    for (const std::filesystem::path& part : dataset->info().files) {
      files_.insert(part);
      if (dataset->info().files.size() > 1) series_parts_.insert(part);
    }
    tell_once(dataset->info(), monitor);
    const io::Hyperstack stack(dataset, request_.reading, request_.selection);
    input.dimensions = stack.dimensions();
    input.is_counted = true;
    require_channels(stack, request_.channels, request_.selection);
    // All readers would share an array, which may itself read ahead.
    suits_one_reader_ =
        suits_one_reader_ || request_.arrays.contains(input.name) || suits_one_reader(stack);
    reader_bytes_ = std::max(reader_bytes_, stack.limit_buffers(request_.read_ahead));
    input.voxel_size = stack.info().voxel_size;
    input.frame_interval = stack.info().frame_interval;
    input.channels = stack.channels();
    input.position = stack.info().position;
  } catch (const InputError& error) {
    input.problem = error.what();
  }
  for (Index index = 0; index < input.dimensions.frames; ++index) {
    frames_.push_back({std::ssize(frames_), inputs_.size(), index});
  }
  inputs_.push_back(std::move(input));
}

void Recording::add_images(const std::string& file, Monitor& monitor) {
  // Its outputs are named without a frame's number, so one that cannot be read fails alone.
  for (const std::string& image : images_in(file))
    add_input({.name = file + ":" + image, .is_counted = true}, monitor);
}

const std::vector<std::string>& Recording::images_in(const std::string& file) {
  const auto [known, is_new] = images_.try_emplace(file);
  try {
    if (is_new) known->second = io::open_dataset(file)->info().images;
  } catch (const InputError&) {
    return known->second;  // It may have no image that is read unless it is named.
  }
  return known->second;
}

/// A thousand files from one camera would have the same notes a thousand times.
void Recording::tell_once(const io::DatasetInfo& info, Monitor& monitor) {
  for (const std::string& line : info.notes) {
    // Notes are alike if they differ only in the file's name and in numbers.
    std::string kind = line.substr(std::min(info.name.size(), line.size()));
    std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (notes_told_.insert(kind).second) monitor.note(line);
  }
}

std::string Recording::describe(const Frame& frame) const {
  const Input& input = input_of(frame);
  return input.name + (input.dimensions.frames > 1 ? ", frame " + std::to_string(frame.index) : "");
}

const Input& Recording::usual_input(const std::vector<Frame>& frames) const {
  if (frames.empty()) throw InputError("the inputs hold no frames");
  struct Tally {
    const Input* first = nullptr;
    Index frames = 0;
  };
  std::map<std::tuple<Index, Index, Index>, Tally> tallies;
  Tally best;
  for (const Frame& frame : frames) {
    const Input& input = input_of(frame);
    if (!input.problem.empty()) continue;
    const auto [depth, height, width] = input.dimensions.volume;
    Tally& tally = tallies.try_emplace({depth, height, width}, Tally{&input}).first->second;
    if (++tally.frames > best.frames) best = tally;
  }
  if (best.first == nullptr) throw InputError(input_of(frames.front()).problem);
  return *best.first;
}

void Recording::require_shape(Shape shape) {
  require_of_each([&](const Input& input) {
    if (input.dimensions.volume == shape) return std::string();
    return input.name + ": its shape is " + to_string(input.dimensions.volume) +
           ", but the other frames are " + to_string(shape) + ". Run it separately.";
  });
}

void Recording::require_of_each(const std::function<std::string(const Input&)>& problem_of) {
  for (Input& input : inputs_) {
    if (input.problem.empty()) input.problem = problem_of(input);
  }
}

io::Hyperstack Recording::open(const Frame& frame) const {
  const Input& input = input_of(frame);
  if (!input.problem.empty()) throw InputError(input.problem);
  io::Hyperstack stack(open_dataset(input), request_.reading, request_.selection);
  if (stack.dimensions() != input.dimensions) output::throw_changed(input.name);
  stack.limit_buffers(request_.read_ahead);
  return stack;
}

}  // namespace rldecon::job
