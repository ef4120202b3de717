#include "src/output/merge.hpp"

#include <algorithm>
#include <set>

#include "src/formats/json.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/sinks/image_sink.hpp"
#include "src/job/sinks/reduced_output.hpp"
#include "src/job/wording.hpp"
#include "src/output/summary.hpp"
#include "src/output/traces.hpp"

namespace rldecon::job {
namespace {

struct ShardFile {
  std::string name;
  StateHeader header;
  Json parameters;
  /// Set for volumes and projections, which have no state.
  std::optional<io::Hyperstack> images;
  /// Its frames' places among those of all shards.
  Index begin = 0;
  Index count = 0;
  Index total = 0;
};

ShardFile open_shard(const std::string& name) {
  ShardFile shard{name};
  // This names a file that is not there, such as that of a shard which has not ended.
  if (!io::zarr::is_store(name)) (void)io::File::open(name);
  if (is_present(state_path(name))) {
    shard.header = StateHeader::read(io::File::open(state_path(name)));
    shard.count = std::ssize(shard.header.frames);
  } else if (!is_csv(name)) {
    shard.images = io::open_hyperstack(name, io::Reading::volumes, {.all_channels = true});
    shard.header.record = shard.images->info().provenance.value_or(io::Provenance{});
    shard.count = shard.images->dimensions().frames;
  }
  shard.parameters = shard.header.parameters();
  if (shard.header.frames.empty() && (is_csv(name) || shard.parameters.contains("frame_count"))) {
    throw InputError(name + ": merging needs the " + state_path(name).string() +
                     " that a run with --shard leaves beside it");
  }
  const nlohmann::json place = shard.parameters.value("shard", Json());
  shard.begin = io::json_member<Index>(place, "begin", -1);
  shard.total = io::json_member<Index>(place, "total", 0);
  if (shard.begin < 0 || !place.contains("frames") ||
      !place.value("fingerprint", Json()).is_string()) {
    throw InputError(
        name + ": it does not record that it is a shard. Only what --shard wrote " +
        "to a single file can be merged; shards that share a folder or a store need no merging.");
  }
  return shard;
}

/// One frame that agrees is enough, since a failed one may have been mended between two shards.
bool is_same_recording(const ShardFile& one, const ShardFile& other) {
  const Json ours = one.parameters.at("shard").value("input_hashes", Json::array());
  const Json theirs = other.parameters.at("shard").value("input_hashes", Json::array());
  const Json unreadable = "";
  bool compared = false;
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (ours[i] == unreadable || theirs[i] == unreadable) continue;
    if (ours[i] == theirs[i]) return true;
    compared = true;
  }
  return !compared;
}

/// In the order of their frames.
std::vector<ShardFile> open_shards(const std::vector<std::string>& names) {
  if (names.empty()) throw InputError("there are no shards to merge");
  std::vector<ShardFile> shards;
  std::ranges::transform(names, std::back_inserter(shards), open_shard);
  std::ranges::stable_sort(shards, {}, &ShardFile::begin);
  const ShardFile& first = shards.front();
  Index next = 0;
  const auto require_next = [&](Index begin) {
    if (begin == next) return;
    throw InputError(fmt::format("a shard is missing: none has frames {} to {} of the {} selected",
                                 next, begin - 1, first.total));
  };
  for (const ShardFile& shard : shards) {
    if (shard.parameters["shard"]["fingerprint"] != first.parameters["shard"]["fingerprint"]) {
      throw InputError(first.name + " and " + shard.name + " are not the same output of one run: " +
                       "their kind, their frames, their PSF or their parameters differ");
    }
    if (!is_same_recording(first, shard)) {
      throw InputError(first.name + " and " + shard.name + " were made from different recordings");
    }
  }
  for (const ShardFile& shard : shards) {
    if (shard.begin < next) throw InputError(shard.name + ": another shard has its frames too");
    require_next(shard.begin);
    next += shard.count;
  }
  require_next(first.total);
  return shards;
}

/// The record of a run without shards.
io::Provenance whole_record(const std::vector<ShardFile>& shards) {
  const ShardFile& first = shards.front();
  Json parameters = first.parameters;
  for (const ShardFile& shard : shards) {
    const Json hashes = shard.parameters.value("input_hashes", Json());
    if (hashes.is_object() && parameters["input_hashes"].is_object())
      parameters["input_hashes"].update(hashes);
  }
  io::Provenance record = first.header.record;
  record.fingerprint = parameters["shard"]["fingerprint"];
  parameters["frames"] = Json(parameters["shard"]["frames"]);
  parameters.erase("shard");
  if (parameters.contains("frame_count")) parameters["frame_count"] = first.total;
  record.parameters = json_text(parameters, -1);
  return record;
}

Index merge_images(const std::vector<ShardFile>& shards, const std::string& output,
                   const io::WriteOptions& given, Monitor& monitor) {
  io::WriteOptions options = given;
  const ShardFile& first = shards.front();
  const io::Provenance record = whole_record(shards);
  const bool floats = first.images->info().type.kind == io::SampleType::Kind::floating;
  options.type = floats ? io::OutputType::float32 : io::OutputType::uint16;
  options.scale = record.scale;
  options.voxel_size = record.voxel_size;
  options.frame_interval = first.images->info().frame_interval;
  options.parameters = record.parameters;
  options.fingerprint = record.fingerprint;
  // A lone frame is written as a recording, so that it keeps its T axis. Several frames have that
  // axis anyway, and need no journal.
  options.recording = first.total == 1;
  if (first.parameters.value("output", Json()) == kProjections) options = as_projections(options);
  io::Dimensions dimensions = first.images->dimensions();
  dimensions.frames = first.total;
  io::VolumeWriter writer(output, dimensions, options);
  std::set<Index> missing_frames;
  for (const ShardFile& shard : shards) {
    for (Index volume = 0; volume < shard.count * dimensions.channels; ++volume) {
      monitor.poll();
      const io::Slot slot{volume / dimensions.channels, volume % dimensions.channels};
      if (std::ranges::count(shard.header.record.missing, slot) > 0) {
        missing_frames.insert(shard.begin + slot.frame);
        continue;
      }
      PlaneSource planes = shard.images->planes(slot);
      // The writer scales them again, and rounds them to the same integers.
      planes.read = [read = planes.read, scale = record.scale](Index z, std::span<float> plane) {
        read(z, plane);
        for (float& sample : plane) sample = static_cast<float>(sample / scale);
      };
      writer.write_volume({shard.begin + slot.frame, slot.channel}, planes);
    }
  }
  writer.publish();
  return std::ssize(missing_frames);
}

template <class Kind>
Index merge_states(const std::vector<ShardFile>& shards, const std::string& output,
                   const io::WriteOptions& options, Monitor& monitor) {
  StateHeader header{whole_record(shards)};
  for (const ShardFile& shard : shards) {
    header.frames.insert(header.frames.end(), shard.header.frames.begin(),
                         shard.header.frames.end());
  }
  if (!is_csv(output) || !std::is_same_v<Kind, TraceState>) (void)io::output_format(output);
  io::check_writable(output, options.overwrite);
  Kind whole(output, header);
  whole.open_for_writing();
  for (const ShardFile& shard : shards) {
    monitor.poll();
    Kind part(shard.name, shard.header);
    part.load();
    whole.append(part, shard.begin);
  }
  Index missing = 0;
  for (Index row = 0; row < std::ssize(header.frames); ++row) missing += whole.has(row) ? 0 : 1;
  whole.publish(options, options.overwrite);
  return missing;
}

}  // namespace

Index merge_shards(const std::vector<std::string>& shards, const std::string& output,
                   const io::WriteOptions& options, const Progress& progress) {
  Monitor monitor(progress);
  FileSet inputs;
  for (const std::string& name : shards) inputs.insert(name);
  refuse_input_as_output(output, inputs);
  const std::vector<ShardFile> files = open_shards(shards);
  const bool is_summary = files.front().parameters.value("output", Json()) == kSummary;
  const auto merge = files.front().images ? merge_images
                     : is_summary         ? merge_states<SummaryState>
                                          : merge_states<TraceState>;
  const Index missing = merge(files, output, options, monitor);
  if (missing > 0) {
    monitor.warn(output + " lacks " + counted(missing, "frame") +
                 " that failed. Resume those shards, and merge again.");
  }
  return missing;
}

}  // namespace rldecon::job
