#include <algorithm>

#include "src/formats/hash.hpp"
#include "src/formats/write/container.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/output_names.hpp"
#include "src/job/scale.hpp"
#include "src/job/sinks/opening.hpp"
#include "src/output/earlier_releases.hpp"
#include "src/output/images.hpp"

namespace rldecon::job {
namespace {

/// What storing a volume as integers does to it, in stored units.
struct Rounding {
  double light = 0;
  /// Of the voxels that become 0.
  double lost_light = 0;
  double squares = 0;
  double squared_errors = 0;

  void add(StackView box, double scale) {
    for (const float voxel : box.samples()) {
      const double value = std::clamp(voxel * scale, 0.0, double{UINT16_MAX});
      const double error =
          value - static_cast<int>(value + 0.5);  // NOLINT(bugprone-incorrect-roundings)
      light += value;
      lost_light += value < 0.5 ? value : 0;
      squares += value * value;
      squared_errors += error * error;
    }
  }

  /// A few bright beads hide the error of all the rest, so the light that is lost counts too.
  [[nodiscard]] bool is_coarse() const {
    constexpr double kLargestError = 0.05;
    constexpr double kMostLightLost = 0.25;
    return squared_errors > kLargestError * kLargestError * squares ||
           lost_light > kMostLightLost * light;
  }
};

class VolumeSink final : public Sink {
 public:
  VolumeSink(const Work& work, std::unique_ptr<output::ImageOutput> output, Index frames)
      : Sink(std::move(output)),
        work_(work),
        job_(work.setup.job),
        dimensions_{frames, work.setup.inputs.spec.channels(), work.setup.outline.volume} {}

  [[nodiscard]] SinkBytes bytes(Shape volume, Shape part, bool overlapped) const override {
    const std::size_t plane = float_bytes(part.plane_size());
    const std::size_t for_peak = is_integer() ? plane : 0;
    return {(part == volume ? 0 : plane) + for_peak,
            for_peak + io::writer_bytes({dimensions_.frames, dimensions_.channels, volume},
                                        job_.write, work_.records.front().output),
            overlapped ? float_bytes(part.size()) : plane};
  }

  [[nodiscard]] std::uint64_t disk_bytes() const override {
    std::uint64_t bytes = 0;
    for (const FrameGroup& group : work_.groups) bytes += frame_bytes(group) * group.records.size();
    return bytes;
  }

  void check_room() const override {
    if (work_.groups.empty() || job_.write.compression != io::Compression::none) return;
    const FrameGroup& group = work_.groups.front();
    if (io::output_format(group.records.front()->output) == io::OutputFormat::ome_zarr) return;
    io::check_free_space(group.records.front()->output, frame_bytes(group));
    // Finished frames may be moved away, or replace older ones, while the rest are computed.
    try {
      Sink::check_room();
    } catch (const StorageError& error) {
      work_.monitor.warn(error.what());
    }
  }

  [[nodiscard]] Json describe() const override {
    if (is_folder_name(job_.output)) return Json::object();
    return describe_as("output",
                       io::OutputLayout(job_.output, dimensions_, output().wanted().write).shape());
  }

  Reducer attach(const Part& part) override {
    HostPool<float> volumes(PlanInternals::device(part.plan), part.volume.size());
    const auto peak_of = is_integer() ? peak_finder(part) : nullptr;
    return {[=, this](const FrameRecord& record, const Result& result) mutable -> Delivery {
      if (has(record)) return {};
      if (peak_of) refuse_clipping(peak_of(result));
      if (!part.overlapped) {
        return [=, this](FrameRecord& finished) {
          for_each_plane(part, result, [&](Point corner, StackView plane) {
            store(finished, part, corner, plane);
          });
        };
      }
      const std::shared_ptr<float> voxels = volumes.take();
      const auto arrive = part.plan.read_volume_async({voxels.get(), part.volume}, result.place);
      return [=, this](FrameRecord& finished) {
        arrive();
        store(finished, part, {}, {voxels.get(), part.volume});
      };
    }};
  }

  void finish(FrameRecord& record) override {
    const std::optional<OpenVolume> volume = open_.remove(record);
    Sink::finish(record);
    if (!volume || record.status != FrameStatus::done) return;
    record.lit = volume->lit;
    if (volume->rounding.light == 0 || judged_rounding_.exchange(true) ||
        !volume->rounding.is_coarse())
      return;
    const bool is_largest = std::holds_alternative<Automatic>(job_.scale) || job_.settled_scale;
    work_.monitor.warn(
        work_.setup.inputs.recording.describe(record.frame) +
        ": rounding to uint16 loses much of its volume. " +
        (is_largest ? "It needs --dtype float32." : "Use --scale auto, or a larger --scale."));
  }

 private:
  struct OpenVolume {
    bool lit = false;
    Rounding rounding;
  };

  [[nodiscard]] bool is_integer() const { return job_.write.type == io::OutputType::uint16; }

  [[nodiscard]] std::uint64_t frame_bytes(const FrameGroup& group) const {
    return io::output_bytes({1, dimensions_.channels, group.schedule.outline.volume}, job_.write);
  }

  /// Stacks of another shape may have another box.
  [[nodiscard]] Point corner_of(const FrameRecord& record) const {
    const Shape shape = work_.setup.inputs.recording.input_of(record.frame).dimensions.volume;
    for (const FrameGroup& group : work_.groups) {
      if (group.schedule.frame == shape) return group.schedule.outline.corner;
    }
    return work_.setup.outline.corner;
  }

  void refuse_clipping(float peak) const {
    if (peak * job_.write.scale < UINT16_MAX + 0.5) return;
    throw WouldClip(
        fmt::format("uint16 would clip its volume, which reaches {:g}, at a scale of {}. "
                    "Use --scale {} or less for all frames, or --dtype float32.",
                    peak, job_.write.scale, scale_for(peak)),
        peak);
  }

  void store(FrameRecord& record, const Part& part, Point corner, StackView box) {
    auto& images = output_as<output::ImageOutput>();
    std::optional<OpenVolume>& volume = open_.of(record);
    if (!volume) {
      images.start(record.row, part.volume,
                   std::bind_front(describe_frame, std::cref(work_.setup), std::cref(record),
                                   corner_of(record)));
      volume = OpenVolume();
    }
    if (images.write(record.row, part.channel, corner, box) > 0)
      throw InputError(
          "its volume has voxels below 0, which uint16 would clip. Use --dtype float32.");
    if (is_integer() && !judged_rounding_) volume->rounding.add(box, job_.write.scale);
    const double zero = is_integer() ? 0.5 / job_.write.scale : 0;
    volume->lit = volume->lit ||
                  std::ranges::any_of(box.samples(), [zero](float voxel) { return voxel > zero; });
  }

  const Work& work_;
  const Job& job_;
  io::Dimensions dimensions_;
  OpenFrames<OpenVolume> open_;
  /// That takes a pass over the volume, so only the first with any light is looked at.
  std::atomic<bool> judged_rounding_{false};
};

/// Release 0.1.0 gave a position's volumes no suffix, and a run that it began goes on that way.
Input as_begun(Input input, const Job& job, const std::string& extension) {
  if (!job.resume || input.suffix.empty()) return input;
  const std::string suffix = std::exchange(input.suffix, {});
  const auto file = std::filesystem::path(job.output) / output_name(input, 0, extension);
  if (!output::is_made_from(file, io::without_folders(input.name))) input.suffix = suffix;
  return input;
}

/// Names are checked over the whole recording, since other shards and ranges share the folder.
std::map<Index, output::FrameFile> name_files(const Setup& setup, OutputNames& names) {
  const std::string& format = setup.job.format;
  const std::string extension = format.empty() || format.starts_with('.') ? format : "." + format;
  if (!format.empty() &&
      (format.find('/') != std::string::npos || !is_output_format("a" + extension))) {
    throw InputError("--format: '" + format + "' is not one of tif, ome.tif, ome.zarr, h5 and npy");
  }
  const Recording& recording = setup.inputs.recording;
  std::map<Index, output::FrameFile> files;
  Input input;
  for (const Frame& frame : recording.frames()) {
    if (frame.index == 0) input = as_begun(recording.input_of(frame), setup.job, extension);
    const auto file =
        std::filesystem::path(setup.job.output) / output_name(input, frame.index, extension);
    if (!names.try_take(file)) {
      const auto first = std::ranges::find_if(files, [&](const auto& other) {
        std::error_code ignored;
        return other.second.path == file ||
               std::filesystem::equivalent(other.second.path, file, ignored);
      });
      if (first == files.end()) throw InputError(file.string() + ": two outputs have this name");
      throw InputError(recording.describe(recording.frames()[first->first]) + " and " +
                       recording.describe(frame) + " would both be written to " + file.string() +
                       ".\nRename one, or give them separate output folders.");
    }
    files[frame.number] = {file, io::without_folders(input.name)};
  }
  return files;
}

std::unique_ptr<output::ImageOutput> open_folder(Work& work, FrameSurvey& survey,
                                                 OutputNames& names) {
  const Setup& setup = work.setup;
  const Inputs& inputs = setup.inputs;
  std::map<Index, output::FrameFile> files = name_files(setup, names);
  for (FrameRecord& record : work.records) record.output = files.at(record.frame.number).path;
  const bool only_own = setup.job.replaces_volumes && !setup.job.write.overwrite;
  output::Folder folder{describe_selection(inputs.recording, own_frames(setup))["hash"],
                        [&inputs, only_own](const std::filesystem::path& file) {
                          return only_own || inputs.other_files.contains(file) ||
                                 inputs.recording.files().contains(file);
                        }};
  std::string given;
  for (const std::string& name : setup.job.images) given += io::without_folders(name) + "/";
  const Json listed{
      {"names", io::hash128(given + setup.job.pattern)},
      {"frames", describe_selection(inputs.recording, inputs.recording.frames())["hash"]}};
  return output::frame_files(wanted_output(setup, survey,
                                           {.path = setup.job.output,
                                            .remarks = {{"inputs", listed}},
                                            .is_one_file = false,
                                            .is_shared = true}),
                             inputs.spec.channels(), std::move(files), std::move(folder),
                             work.monitor);
}

}  // namespace

std::unique_ptr<Sink> open_volumes(Work& work, FrameSurvey& survey, OutputNames& names) {
  const Setup& setup = work.setup;
  const std::string& path = setup.job.output;
  if (is_folder_name(path))
    return std::make_unique<VolumeSink>(work, open_folder(work, survey, names), 1);
  if (!setup.job.format.empty())
    throw InputError("--format is for -o DIR/; a single output takes the format of its extension");
  try {
    (void)io::output_format(path);
  } catch (const InputError& error) {
    throw InputError(error.what() + std::string("\nFor a folder, end the name with '/'."));
  }
  for (FrameRecord& record : work.records) record.output = path;
  const bool is_recording = setup.inputs.selected.size() > 1;
  output::Wanted wanted = wanted_output(
      setup, survey,
      {.path = path, .is_one_file = is_recording, .is_shared = io::zarr::has_store_name(path)});
  const Index frames = std::ssize(wanted.frames);
  const Index channels = setup.inputs.spec.channels();
  const std::map<Index, output::FrameFile> file{{wanted.frames.front(), {path}}};
  return std::make_unique<VolumeSink>(
      work,
      is_recording ? output::recording_file(std::move(wanted), channels, setup.outline.volume, true,
                                            work.monitor)
                   : output::frame_files(std::move(wanted), channels, file, {}, work.monitor),
      frames);
}

}  // namespace rldecon::job
