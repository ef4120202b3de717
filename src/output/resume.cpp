#include "src/output/resume.hpp"

#include <algorithm>

#include "src/formats/json.hpp"
#include "src/output/earlier_releases.hpp"

namespace rldecon::output {
namespace {

std::string cannot_resume(const Stored& piece, const std::string& cause) {
  return "cannot resume " + piece.path.string() + ": " + cause +
         ".\nWrite somewhere else, or use --overwrite in place of --resume.";
}

/// Among the run's own frames, or nothing.
std::optional<std::size_t> row_of(const StoredFrame& frame, const Wanted& wanted) {
  const auto found = std::ranges::lower_bound(wanted.own_frames, frame.number);
  if (found == wanted.own_frames.end() || *found != frame.number) return std::nullopt;
  return found - wanted.own_frames.begin();
}

std::string changed_parameter(const io::Provenance& record, const Wanted& wanted) {
  if (record.fingerprint == wanted.write.fingerprint) return {};
  const std::optional<nlohmann::json> dask = from_dask_record(record, wanted);
  const nlohmann::json before = dask ? *dask : io::parse_json_object(record.parameters);
  const std::string change = first_change(before, wanted.decisive, wanted.defaults);
  const bool explains = dask || (!change.empty() && is_result(record));
  return explains ? change : "it was made with other parameters";
}

/// Throws InputError unless this run would have made the same.
void require_same_run(const Stored& piece, const io::Provenance& record, const Wanted& wanted) {
  const bool is_damaged = record.fingerprint.empty() && !piece.obstacle.empty();
  if (const std::string change = is_damaged ? "" : changed_parameter(record, wanted);
      !change.empty())
    throw OtherParameters(cannot_resume(piece, change), record.parameters);
  if (!piece.obstacle.empty() && !(piece.has_other_shape && has_shrunken_crop(record, wanted)))
    throw InputError(cannot_resume(piece, piece.obstacle));
  if (has_flipped_rows(piece, wanted)) return;
  for (const StoredFrame& frame : piece.frames) {
    const FrameHash now = frame.hash == 0 ? 0 : wanted.source.hash(frame.number);
    // A frame that can no longer be read is no reason to give up its volume.
    if (now == 0 || now == frame.hash) continue;
    throw InputError(cannot_resume(piece, "it was made from other data than " +
                                              wanted.source.describe(frame.number) + " holds"));
  }
}

/// Nothing but a file that the user named is lost to --overwrite, and then not if it may be an
/// input.
void require_may_replace_foreign(const Stored& piece, const Wanted& wanted, bool superseded) {
  const bool asked = wanted.mode == Mode::overwrite || superseded;
  if (piece.is_named && asked && !wanted.source.has_unknown_file) return;
  const std::string name = piece.path.string();
  if (piece.is_named && wanted.mode == Mode::create)
    throw InputError(name + ": already exists; pass --overwrite to replace it");
  throw InputError(
      name + ": " +
      (piece.obstacle.empty() ? "rldecon did not write it as a result" : piece.obstacle) +
      (piece.is_named && asked ? ", and it may hold an input array" : "") +
      ", so it is not replaced.\nDelete it, or write somewhere else.");
}

/// Whether the run goes on with what rldecon has stored. Throws InputError if it may neither do
/// that nor replace it.
bool keeps(const Stored& piece, const io::Provenance& record, const Wanted& wanted) {
  const bool is_shared = wanted.own_frames.size() < wanted.frames.size();
  if (wanted.mode == Mode::overwrite) return false;
  if (piece.is_unfinished && piece.frames.empty() && piece.obstacle.empty())
    return is_shared && record.fingerprint == wanted.write.fingerprint;
  const bool has_own_frame = std::ranges::any_of(
      piece.frames, [&](const auto& frame) { return row_of(frame, wanted).has_value(); });
  if (wanted.mode == Mode::create && (has_own_frame || !(is_shared || piece.is_one_frame))) {
    throw InputError(piece.path.string() +
                     (piece.is_unfinished ? ": it holds unfinished work" : ": already exists") +
                     "; pass --resume to do only what is missing, or --overwrite to replace it");
  }
  // An overwrite may have been for something that no record shows, such as damage.
  if (piece.is_superseded && !piece.is_unfinished && !piece.is_one_frame) return false;
  try {
    require_same_run(piece, record, wanted);
  } catch (const InputError&) {
    if (piece.is_superseded) return false;
    throw;
  }
  return true;
}

}  // namespace

Resumption plan_resume(const std::function<void(const Visit&)>& stored, const Wanted& wanted) {
  Resumption plan{.done = std::vector<bool>(wanted.own_frames.size()),
                  .hashes = std::vector<FrameHash>(wanted.own_frames.size())};
  std::optional<io::Provenance> successor;
  stored([&](const Stored& piece) {
    const bool only_results = piece.is_one_frame || wanted.source.has_unknown_file;
    if (!piece.record || (only_results && !piece.is_unfinished && !is_result(*piece.record))) {
      require_may_replace_foreign(piece, wanted,
                                  piece.is_superseded || (successor && is_earlier(*successor)));
      plan.kept[piece.path] = false;
      plan.replaces = true;
      return;
    }
    const io::Provenance& record = *piece.record;
    bool kept = !successor && keeps(piece, record, wanted);
    if (const std::string change = kept ? changed_numbers(piece, wanted) : ""; !change.empty()) {
      if (wanted.mode == Mode::create ||
          (!piece.frames.empty() &&
           !std::ranges::binary_search(wanted.frames, piece.frames.front().number)))
        throw InputError(piece.path.string() + ": " + change +
                         ". Use --resume, with its frames too, to do them again.");
      plan.redone_because = change;
      kept = false;
    }
    if (!kept && !piece.addition.empty()) {
      throw InputError(piece.path.string() + ": rldecon did not write its " + piece.addition +
                       ", so it is not replaced.\nMove that out, or write somewhere else.");
    }
    if (piece.supersedes && wanted.mode == Mode::resume &&
        record.fingerprint == wanted.write.fingerprint) {
      successor = record;
    }
    plan.kept[piece.path] = kept;
    plan.replaces = plan.replaces || (!kept && !(piece.is_unfinished && piece.frames.empty()));
    for (const StoredFrame& frame : piece.frames) {
      const std::optional<std::size_t> row = row_of(frame, wanted);
      if (!kept || !row) continue;
      if (frame.hash == 0) plan.unverified.push_back(frame.number);
      plan.done[*row] = true;
      plan.hashes[*row] = frame.hash != 0 ? frame.hash : wanted.source.hash(frame.number);
    }
  });
  return plan;
}

std::string first_change(const nlohmann::json& before, const nlohmann::json& now,
                         const nlohmann::json& defaults) {
  const auto text = [](const nlohmann::json& value) {
    return value.is_null()     ? "unset"
           : value.is_string() ? value.get<std::string>()
                               : io::dump_json(value);
  };
  nlohmann::json all = defaults;
  all.update(now);
  for (const auto& [key, value] : all.items()) {
    const nlohmann::json was = before.value(key, defaults.value(key, nlohmann::json()));
    if (was == value) continue;
    if (key == "psf" || key == "psf_options") return "the PSF has changed";
    if (key == "frames") return "the list of frames has changed";
    if (key == "output") return "it is another kind of output";
    std::string flag = "--" + key;
    std::ranges::replace(flag, '_', '-');
    if (value.contains("hash") || was.contains("hash"))
      return "the image for " + flag + " has changed";
    return flag + " was " + text(was) + " and is now " + text(value);
  }
  return {};
}

bool is_result(const io::Provenance& record) {
  return io::parse_json_object(record.parameters).contains("iterations");
}

}  // namespace rldecon::output
