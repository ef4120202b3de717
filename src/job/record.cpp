#include "src/job/record.hpp"

#include <algorithm>

#include "src/formats/hash.hpp"
#include "src/options/option.hpp"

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

/// Records are stored with their keys sorted, so they are compared that way.
Json sorted(const std::string& text) {
  const auto record = nlohmann::json::parse(text, nullptr, false);
  return record.is_object() ? Json::parse(record.dump()) : Json::object();
}

/// Version 1 of Dask's record spelled some values in its own way, and had a fingerprint of its own.
Json from_dask_record(Json record, const Json& now, Index frame_depth) {
  if (record["planes"] == Json::array()) record["planes"] = nullptr;
  if (record["init"].is_number() && now["init"].is_number() &&
      record["init"].get<float>() == now["init"].get<float>()) {
    record["init"] = now["init"];
  }
  if (const Json box = record["crop"]; box.is_array() && box.size() == 6) {
    record["crop"] = {{"corner", {box[0], box[1], box[2]}}, {"shape", {box[3], box[4], box[5]}}};
    const bool keeps_depth = box[0] == 0 && box[3] == frame_depth;
    for (Json& triple : record["crop"]) {
      if (keeps_depth && record["crop"] != now["crop"] && triple.size() == 3 &&
          now["crop"].is_object() && now["crop"]["corner"].size() == 2) {
        triple.erase(0);
      }
    }
  }
  record.erase("compression");
  return record;
}

/// "--iterations was 10 and is now 20", or nothing if the two agree.
std::string first_change(const Json& before, Json now) {
  Json defaults;
  for (const Option& option : option_table()) {
    if (!option.record) continue;
    defaults[option.name] = option.record({});
    if (!now.contains(option.name)) now[option.name] = defaults[option.name];
  }
  for (const auto& [key, value] : now.items()) {
    const Json was = before.value(key, defaults[key]);
    if (was == value) continue;
    if (key == "psf" || key == "psf_options") return "the PSF has changed";
    if (key == "frames") return "the list of frames has changed";
    if (key == "output") return "it is another kind of output";
    const std::string flag = Option{key}.flag();
    if (value.contains("hash") || was.contains("hash"))
      return "the image for " + flag + " has changed";
    return flag + " was " + plain_text(was) + " and is now " + plain_text(value);
  }
  return {};
}

/// The seconds between the selected frames, if they are evenly spaced.
std::optional<double> selection_interval(const Batch& batch) {
  const std::vector<Frame>& frames = batch.selected;
  const Index step = frames.size() < 2 ? 1 : frames[1].number - frames[0].number;
  const auto uneven = [step](Frame one, Frame next) { return next.number - one.number != step; };
  const std::optional<double> interval = batch.frame_interval();
  if (!interval || std::ranges::adjacent_find(frames, uneven) != frames.end()) return std::nullopt;
  return *interval * static_cast<double>(step);
}

/// `before` is null or empty where it is not known.
void require_hash(const Batch& batch, const std::filesystem::path& file, const Frame& frame,
                  const Json& before) {
  if (!before.is_string() || before.get<std::string>().empty()) return;
  const std::string now = batch.hash_if_readable(frame);
  if (now.empty() || before == now) return;
  throw InputError("cannot resume " + file.string() + ": it exists, but was made from other data " +
                   "than " + batch.recording.describe(frame) +
                   " holds.\nWrite somewhere else, or use --overwrite in place of --resume.");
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
    if (option_named(name).record) parameters[name] = {{"hash", image.hash()}};
  }
  return parameters;
}

Json file_names(const PlanSpec& spec) {
  Json names;
  for (const Psf& psf : spec.psfs) names["psf"].push_back(psf.name);
  for (const auto& [name, image] : spec.images) names[name] = image.name();
  return names;
}

Json describe_selection(const Batch& batch, std::span<const Frame> frames) {
  // The text of a JSON array, made a piece at a time because a recording may be long.
  std::string list;
  for (const Frame& frame : frames) {
    const std::filesystem::path input = batch.recording.input_of(frame).name;
    list += (list.empty() ? "[" : ",") + json_text({input.filename().string(), frame.index}, -1);
  }
  return {{"first", frames.front().number},
          {"last", frames.back().number},
          {"hash", io::hash128(list + "]")}};
}

void require_expected(const Batch& batch) {
  if (batch.job.expected_parameters.empty()) return;
  Json now = batch.parameters;
  now["frames"] = describe_selection(batch, batch.selected);
  const std::string change =
      first_change(sorted(batch.job.expected_parameters), sorted(json_text(now)));
  if (!change.empty()) throw InputError(change + " since the job was checked");
}

OutputRecord::OutputRecord(const Batch& batch, bool one_file, const Json& own, bool shared)
    : batch_(&batch),
      one_file_(one_file),
      frames_(batch.selected),
      decisive_(batch.parameters),
      options_(batch.job.write) {
  if (!own.is_null()) {
    options_.type = io::OutputType::float32;
    options_.scale = 1;
    decisive_.update(Json{{"dtype", to_string(options_.type)}, {"scale", options_.scale}});
    decisive_.update(own);
  }
  if (!batch.choices.made.empty()) {
    remarks_["auto"] = batch.choices.flags();
    remarks_["choices"] = recorded_choices(batch);
  }
  if (one_file) {
    const Index begin = batch.records.front().position;
    if (shared) {
      options_.shard = {begin, begin + std::ssize(batch.records)};
    } else if (batch.job.shard.count > 1) {
      frames_ = frames_.subspan(begin, batch.records.size());
      // With this, the shards can be joined into the file that one run would have written.
      decisive_["frames"] = describe_selection(batch, batch.selected);
      remarks_["shard"] = {{"begin", begin},
                           {"total", batch.selected.size()},
                           {"frames", decisive_["frames"]},
                           {"fingerprint", hash_of(decisive_)}};
      // File names alone do not tell two recordings apart.
      const std::vector<Frame>& all = batch.selected;
      for (const Frame& frame : {all.front(), all[all.size() / 2], all.back()}) {
        remarks_["shard"]["input_hashes"].push_back(batch.hash_if_readable(frame));
      }
    }
    decisive_["frames"] = describe_selection(batch, frames_);
    // However far a run gets, one of these rows lies in the later half of the frames that it has
    // finished.
    const Index last = std::ssize(frames_) - 1;
    for (Index row = 0;; row = std::min(std::max(row + 1, 2 * row), last)) {
      const Frame& frame = frames_[row];
      remarks_["input_hashes"][std::to_string(frame.number)] = batch.hash_if_readable(frame);
      if (row == last) break;
    }
    remarks_["input_hash"] = remarks_["input_hashes"].front();
  }
  options_.frame_interval = selection_interval(batch);
  options_.fingerprint = hash_of(decisive_);
}

io::WriteOptions OutputRecord::options_for(const FrameRecord& record) const {
  Json recorded = decisive_;
  recorded["files"] = file_names(batch_->spec);
  recorded["files"]["image"] =
      batch_->recording.input_of(one_file_ ? frames_.front() : record.frame).name;
  if (!one_file_)
    recorded.update(Json{{"frame", record.frame.index}, {"input_hash", record.input_hash}});
  if (record.tile) recorded["tile"] = json_of(*record.tile);
  recorded.update(remarks_);
  io::WriteOptions options = options_;
  options.voxel_size = batch_->voxel_size(one_file_ ? batch_->selected.front() : record.frame);
  options.parameters = json_text(recorded, -1);
  return options;
}

io::Provenance OutputRecord::require_same_run(const std::filesystem::path& file) const {
  io::Provenance earlier;
  try {
    earlier = io::read_provenance(file).value_or(io::Provenance{});
  } catch (const InputError& error) {
    throw InputError(std::string("cannot resume: ") + error.what() +
                     "\nDelete that file to have it done again.");
  }
  require_same_run(file, earlier);
  return earlier;
}

void OutputRecord::require_same_run(const std::filesystem::path& file,
                                    const io::Provenance& earlier) const {
  if (earlier.fingerprint == options_.fingerprint) return;
  const Json before = sorted(earlier.parameters);
  const Json now = sorted(json_text(decisive_));
  std::string change = "rldecon did not write it";
  if (before.value("written_by", Json()) == "rldecon.dask") {
    change =
        first_change(from_dask_record(before, now, batch_->usual->dimensions.volume.depth), now);
    if (change.empty()) return;
  } else if (!earlier.fingerprint.empty()) {
    change = first_change(before, now);
  }
  const std::string message = "cannot resume " + file.string() + ": " +
                              (change.empty() ? "it was made with other parameters" : change) +
                              ".\nWrite somewhere else, or use --overwrite in place of --resume.";
  Json choices = before.value("choices", Json());
  // A run that had nothing else to choose was made without a trim.
  const std::vector<Choice>& made = batch_->choices.made;
  if (choices.is_null() && made.size() == 1 && made.front().option == "psf_trim")
    choices = {{"psf_trim", ""}};
  if (choices.is_object() && std::ranges::all_of(choices, &Json::is_string) &&
      !batch_->choices.made.empty()) {
    auto values = choices.get<std::map<std::string, std::string>>();
    if (values != recorded_choices(*batch_)) throw ChosenOtherwise(message, std::move(values));
  }
  throw InputError(message);
}

void OutputRecord::require_same_input(const std::filesystem::path& file,
                                      const io::Provenance& earlier,
                                      const FrameRecord& record) const {
  require_hash(*batch_, file, record.frame, sorted(earlier.parameters).value("input_hash", Json()));
}

void OutputRecord::require_same_inputs(const std::filesystem::path& file,
                                       const io::Provenance& earlier,
                                       const std::vector<bool>& finished) const {
  const Json hashes = sorted(earlier.parameters).value("input_hashes", Json());
  // Version 1 of the record may have only the first frame's.
  if (!hashes.is_object()) {
    if (finished.front()) require_same_input(file, earlier, batch_->records.front());
    return;
  }
  for (std::size_t row = 0; row < frames_.size(); ++row) {
    if (!finished[row]) continue;
    require_hash(*batch_, file, frames_[row],
                 hashes.value(std::to_string(frames_[row].number), Json()));
  }
}

}  // namespace rldecon::job
