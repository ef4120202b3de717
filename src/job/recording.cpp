#include "src/job/recording.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "rldecon/error.hpp"
#include "src/core/host_memory.hpp"
#include "src/io/folder.hpp"
#include "src/job/periodic_read.hpp"
#include "src/spectrum_file/hash.hpp"

namespace rldecon::job {
namespace {

bool holds_one_plane(const std::filesystem::path& file) {
  try {
    return io::open_dataset(file.string())->info().plane_count() == 1;
  } catch (const InputError&) {
    return false;  // It is reported when it is opened as a frame.
  }
}

void require_channels(const io::Hyperstack& stack, Index psfs, const io::Selection& selection) {
  const Index channels = stack.dimensions().channels;
  if (channels == psfs) return;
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

}  // namespace

std::shared_ptr<io::Dataset> open_input(const std::string& name, const Arrays& arrays) {
  return arrays.contains(name) ? arrays.at(name) : io::open_dataset(name);
}

std::size_t read_ahead_of(const Job& job) {
  return (job.memory ? *job.memory : host_memory_limit().value_or(SIZE_MAX)) / 8;
}

Recording::Recording(RecordingRequest request, Monitor& monitor) : request_(std::move(request)) {
  for (const std::string& name : request_.names) {
    std::error_code ignored;
    if (std::filesystem::is_directory(name, ignored)) {
      add_folder(name, monitor);
    } else {
      add_input(name, monitor);
    }
  }
  (void)usual_input(frames_);
}

void Recording::add_folder(const std::string& folder, Monitor& monitor) {
  const std::vector<std::filesystem::path> images = io::list_images(folder);
  if (request_.stack_planes && std::ranges::all_of(images, holds_one_plane)) {
    monitor.note(folder + ": its files are single planes, so they are read as one z-stack");
    add_input(folder, monitor);
    return;
  }
  for (const std::filesystem::path& image : images) {
    if (request_.other_inputs.contains(image)) {
      monitor.note(image.string() + " is another file of this run, so it is not taken as a frame");
    } else {
      add_input(image.string(), monitor);
    }
  }
}

void Recording::add_input(const std::string& name, Monitor& monitor) {
  monitor.poll();
  const auto [file, member] = io::split_input(name);
  if (member.empty() && series_parts_.contains(file)) return;
  files_.insert(file);
  Input input{.name = name};
  try {
    const std::shared_ptr<io::Dataset> dataset = open_input(name, request_.arrays);
    for (const std::filesystem::path& part : dataset->info().files) {
      files_.insert(part);
      if (dataset->info().files.size() > 1) series_parts_.insert(part);
    }
    tell_once(dataset->info(), monitor);
    const io::Hyperstack stack(dataset, request_.reading, request_.selection);
    require_channels(stack, request_.channels, request_.selection);
    reader_bytes_ = std::max(reader_bytes_, stack.limit_buffers(request_.read_ahead));
    input.dimensions = stack.dimensions();
    input.voxel_size = stack.info().voxel_size;
    input.frame_interval = stack.info().frame_interval;
  } catch (const InputError& error) {
    input.problem = error.what();
  }
  for (Index index = 0; index < input.dimensions.frames; ++index) {
    frames_.push_back({std::ssize(frames_), inputs_.size(), index});
  }
  inputs_.push_back(std::move(input));
}

/// A thousand files from one camera would have the same notes a thousand times.
void Recording::tell_once(const io::DatasetInfo& info, Monitor& monitor) {
  if (!info.notes.empty() && formats_told_.insert(info.format).second) {
    for (const std::string& line : info.notes) monitor.note(line);
  }
  if (request_.advise_model && request_.selection.axes.empty() && info.has_axis('Z')) {
    request_.advise_model = false;
    monitor.note(info.name + " is " + info.describe_axes() +
                 ", and its slices are taken as light-field frames. For a z-stack with a 3D PSF "
                 "use --model volume; --model light-field silences this note.");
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
  for (Input& input : inputs_) {
    if (!input.problem.empty() || input.dimensions.volume == shape) continue;
    input.problem = input.name + ": its shape is " + to_string(input.dimensions.volume) +
                    ", but the other frames are " + to_string(shape) + ". Run it separately.";
  }
}

io::Hyperstack Recording::open(const Frame& frame) const {
  const Input& input = input_of(frame);
  if (!input.problem.empty()) throw InputError(input.problem);
  io::Hyperstack stack(open_input(input.name, request_.arrays), request_.reading,
                       request_.selection);
  if (stack.dimensions() != input.dimensions) {
    throw InputError(input.name + ": its shape has changed since the run began");
  }
  stack.limit_buffers(request_.read_ahead);
  return stack;
}

std::string hash_channels(Index channels, const std::function<PlaneSource(Index)>& planes) {
  std::string hashes;
  for (Index channel = 0; channel < channels; ++channel) {
    hashes += (channel == 0 ? "" : ",") + spectrum_file::hash_psf(planes(channel));
  }
  return hashes;
}

const io::Hyperstack& FrameReader::stack_of(const Frame& frame) {
  if (!open_ || input_ != frame.input) {
    open_ = recording_->open(frame);
    input_ = frame.input;
  }
  return *open_;
}

void FrameReader::read(const Frame& frame, Index channel, Point corner, MutableStackView box) {
  read_periodic(stack_of(frame), {frame.index, channel}, corner, box);
}

std::string FrameReader::hash(const Frame& frame) {
  const io::Hyperstack& stack = stack_of(frame);
  return hash_channels(stack.dimensions().channels, [&](Index channel) {
    return stack.planes({frame.index, channel});
  });
}

}  // namespace rldecon::job
