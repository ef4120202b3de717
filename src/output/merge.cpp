#include "src/output/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "src/base/arithmetic.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/formats/json.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/output/earlier_releases.hpp"
#include "src/output/file_set.hpp"
#include "src/output/images.hpp"
#include "src/output/state_output.hpp"

namespace rldecon::output {
namespace {

using Json = nlohmann::json;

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
  if (is_present(state_path(name)))
    shard.header = StateHeader::read(io::File::open(state_path(name)));
  shard.count = std::ssize(shard.header.frames);
  // A state may be left of an output of another kind that had this name.
  if (!is_csv(name) &&
      (shard.count == 0 || io::read_provenance(name).value_or(io::Provenance{}).fingerprint !=
                               shard.header.record.fingerprint)) {
    shard.header = {};
    shard.images = io::open_hyperstack(name, io::Reading::volumes, {.all_channels = true});
    shard.header.record = shard.images->info().provenance.value_or(io::Provenance{});
    shard.count = shard.images->dimensions().frames;
  }
  shard.header.record.frame_hashes.resize(shard.count);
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

/// Each shard has the hashes of its own frames, and of a sample of all.
void require_one_recording(const std::vector<ShardFile>& shards) {
  std::map<Index, std::pair<FrameHash, const ShardFile*>> known;
  for (const ShardFile& shard : shards) {
    const Json& place = shard.parameters["shard"];
    std::map<Index, FrameHash> hashes = earlier_sample(place);
    // That sample did not leave out bad frames, so one of them may have been mended since.
    int differences = hashes.empty() ? 0 : -1;
    const auto sample = io::parse_hashes(io::json_member<std::string>(place, "sample_hashes", ""));
    for (std::size_t i = 0; const Index at : spread_over(shard.total, std::ssize(sample)))
      hashes[at] = sample[i++];
    for (Index at = shard.begin; const FrameHash hash : shard.header.record.frame_hashes) {
      if (hash != 0) hashes[at] = hash;
      ++at;
    }
    for (const auto& [at, hash] : hashes) {
      if (hash == 0) continue;
      const auto& [first_hash, first] = known.try_emplace(at, hash, &shard).first->second;
      if (first_hash == hash || ++differences <= 0) continue;
      throw InputError(fmt::format(
          "{} and {} were made from different recordings: frame {} of those selected differs",
          first->name, shard.name, at));
    }
  }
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
  }
  for (const ShardFile& shard : shards) {
    if (shard.begin < next) throw InputError(shard.name + ": another shard has its frames too");
    require_next(shard.begin);
    next += shard.count;
  }
  require_next(first.total);
  require_one_recording(shards);
  return shards;
}

/// What a run without shards would have written.
Wanted whole_output(const std::vector<ShardFile>& shards, const std::string& output,
                    io::WriteOptions options) {
  const ShardFile& first = shards.front();
  Json parameters = first.parameters;
  Wanted wanted{output, options.overwrite ? Mode::overwrite : Mode::create};
  for (const ShardFile& shard : shards) {
    // These are the few hashes that 0.1.0 took.
    if (const Json some = shard.parameters.value("input_hashes", Json()); some.is_object())
      parameters["input_hashes"].update(some);
    wanted.frames.insert(wanted.frames.end(), shard.header.frames.begin(),
                         shard.header.frames.end());
  }
  for (Json& names : parameters["files"]) {
    for (Json& name : names) name = io::without_folders(name.is_string() ? name : "");
  }
  options.fingerprint = parameters["shard"]["fingerprint"];
  parameters["frames"] = Json(parameters["shard"]["frames"]);
  parameters.erase("shard");
  if (parameters.contains("frame_count")) parameters["frame_count"] = first.total;
  options.parameters = io::dump_json(parameters);
  const io::Provenance& record = first.header.record;
  options.voxel_size = record.voxel_size;
  options.channels = record.channels;
  options.position = record.position;
  options.corner = record.corner;
  if (first.images) {
    const bool floats = first.images->info().type.kind == io::SampleType::Kind::floating;
    options.type = floats ? io::OutputType::float32 : io::OutputType::uint16;
    options.scale = record.scale;
    options.frame_interval = first.images->info().frame_interval;
    options.flat = parameters.value("output", Json()) == kProjections;
    wanted.frames.resize(first.total);
    std::iota(wanted.frames.begin(), wanted.frames.end(), 0);
  } else if (io::lower_case_extension(output) == ".npy") {
    options.compression = io::Compression::none;
  }
  wanted.write = options;
  wanted.own_frames = wanted.frames;
  return wanted;
}

/// Each gives the rows of the shard that it has added.
std::vector<Index> add_images(const ShardFile& shard, const io::Hyperstack& images,
                              ImageOutput& whole, Monitor& monitor) {
  std::set<Index> missing;
  for (const io::Slot& slot : shard.header.record.missing) missing.insert(slot.frame);
  const auto [frames, channels, shape] = images.dimensions();
  Stack plane({1, shape.height, shape.width});
  std::vector<Index> rows;
  for (Index row = 0; row < frames; ++row) {
    if (missing.contains(row)) continue;
    for (Index i = 0; i < channels * shape.depth; ++i) {
      monitor.poll();
      const std::span<float> samples = plane.mutable_view().samples();
      images.read_plane({row, i / shape.depth}, i % shape.depth, samples);
      // The writer scales them again, and rounds them to the same integers.
      for (float& sample : samples) sample = static_cast<float>(sample / shard.header.record.scale);
      whole.write(shard.begin + row, i / shape.depth, {i % shape.depth, 0, 0}, plane);
    }
    rows.push_back(row);
  }
  return rows;
}

std::vector<Index> add_state(const ShardFile& shard, State& whole) {
  const std::unique_ptr<State> part = State::read(state_path(shard.name));
  std::vector<Index> rows;
  for (Index row = 0; row < shard.count; ++row) {
    if (part->has(row)) rows.push_back(row);
  }
  if (!rows.empty()) whole.append(*part, shard.begin);
  return rows;
}

}  // namespace

Index merge_shards(const std::vector<std::string>& names, const std::string& output,
                   const io::WriteOptions& options, const Progress& progress) {
  Monitor monitor(progress);
  FileSet inputs;
  for (const std::string& name : names) inputs.insert(name);
  refuse_input_as_output(output, inputs);
  const std::vector<ShardFile> shards = open_shards(names);
  const std::optional<io::Hyperstack>& images = shards.front().images;
  if (!is_csv(output) || shards.front().parameters.value("output", Json()) != kTraces)
    (void)io::output_format(output);
  io::check_writable(output, true);
  Wanted wanted = whole_output(shards, output, options);
  const std::unique_ptr<Output> whole =
      images
          ? std::unique_ptr<Output>(recording_file(std::move(wanted), images->dimensions().channels,
                                                   images->dimensions().volume, false, monitor))
          : std::make_unique<StateOutput>(std::move(wanted), monitor);
  whole->check();
  whole->claim();
  whole->mark_overwrite();
  whole->open();
  Index missing = shards.front().total;
  for (const ShardFile& shard : shards) {
    monitor.poll();
    const std::vector<Index> rows =
        shard.images ? add_images(shard, *shard.images, dynamic_cast<ImageOutput&>(*whole), monitor)
                     : add_state(shard, dynamic_cast<StateOutput&>(*whole).state<State>());
    for (const Index row : rows)
      whole->commit(shard.begin + row, shard.header.record.frame_hashes[row]);
    missing -= std::ssize(rows);
  }
  whole->publish();
  if (missing > 0) {
    monitor.warn(fmt::format(
        "{} lacks {} of its frames, which failed. Resume those shards, and merge again.", output,
        missing));
  }
  return missing;
}

}  // namespace rldecon::output
