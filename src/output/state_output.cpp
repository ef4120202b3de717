#include "src/output/state_output.hpp"

#include <algorithm>
#include <fstream>

#include "rldecon/version.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/output/earlier_releases.hpp"

namespace rldecon::output {

bool is_trace_table(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  for (const std::string_view column : {"frame,", "seconds,", "channel,"}) {
    if (line.starts_with(column))
      line.erase(0, column.size());
    else if (column == "frame,")
      return false;
  }
  return line.find_first_not_of("0123456789,") == std::string::npos;
}

StateOutput::~StateOutput() {
  std::error_code ignored;
  if (state_ && !has_any_frame() && claim_->file().is_ours())
    std::filesystem::remove(file_, ignored);
}

StateHeader StateOutput::header() const {
  return {{.version = std::string(version()),
           .parameters = wanted_.write.parameters,
           .fingerprint = wanted_.write.fingerprint,
           .voxel_size = wanted_.write.voxel_size,
           .frame_hashes = plan_.hashes,
           .channels = wanted_.write.channels,
           .position = wanted_.write.position,
           .corner = wanted_.write.corner},
          wanted_.frames};
}

void StateOutput::inspect(const Visit& visit) const {
  (void)io::resolve_target(path(), true);
  std::optional<Stored> state;
  for (const std::filesystem::path& file : {io::partial_path(path()), state_path(path())}) {
    if (is_present(file)) visit(state.emplace(inspect_state(file)));
  }
  if (is_present(path())) visit(inspect_output(state));
}

Stored StateOutput::inspect_state(const std::filesystem::path& file) const {
  std::unique_ptr<State> state;
  try {
    state = State::read(file);
  } catch (const InputError&) {
    return inspect_damaged(file, "rldecon state ", "it is damaged, or from a later rldecon");
  }
  const StateHeader& stored = state->header();
  // In 0.1.0, only a state's other fingerprint told that it was to replace the output.
  Stored piece{.path = file,
               .record = stored.record,
               .is_unfinished = true,
               .supersedes = file != state_path(path()) || is_earlier(stored.record)};
  if (stored.frames == wanted_.frames && stored.dimensions() == header().dimensions()) {
    piece.frames =
        stored_frames(stored.record, wanted_, [&](Index row) { return state->has(row); });
  } else {
    piece.obstacle = "it has another shape than this run makes";
    piece.has_other_shape = true;
  }
  return piece;
}

Stored StateOutput::inspect_output(const std::optional<Stored>& state) const {
  Stored piece{.path = path(), .is_named = true};
  if (!is_csv(path())) {
    piece = inspect_image(path(), true);
  } else if (is_trace_table(path())) {
    piece.record = state ? state->record : header().record;
  }
  if (!piece.record) return piece;
  if (state) {
    if (!piece.addition.empty()) piece.obstacle = "its " + piece.addition + " would be lost";
  } else if (is_csv(path()) ||
             !io::parse_json_object(piece.record->parameters)["missing_frames"].empty()) {
    piece.obstacle = "that cannot be done without " + state_path(path()).string();
  } else {
    piece.frames = stored_frames(*piece.record, wanted_, [](Index /*row*/) { return true; });
  }
  return piece;
}

void StateOutput::open() {
  const std::filesystem::path partial = io::partial_path(path());
  const std::filesystem::path usual = state_path(path());
  const bool goes_on = keeps(usual) && !keeps(partial);
  if (!goes_on && !keeps(partial) && has_any_frame()) return;
  // A table that is up to date stays as it is, since its user may have edited it.
  if (goes_on && is_csv(path()) && keeps(path()) && std::ranges::count(plan_.done, false) == 0 &&
      std::filesystem::last_write_time(path()) >= std::filesystem::last_write_time(usual))
    return;
  file_ =
      !goes_on && (keeps(partial) || (is_present(usual) && is_present(path()))) ? partial : usual;
  for (const std::filesystem::path& file : {partial, file_}) {
    if (!keeps(file)) std::filesystem::remove(file);
  }
  std::unique_ptr<State> state = State::make(file_, header());
  if (keeps(file_)) state->load();
  state->open(claim_->file());
  state_ = std::move(state);
}

bool StateOutput::conclude() {
  if (!state_ || !has_any_frame()) return true;
  claim_->file().sync();  // This throws if another process has taken the output over.
  io::WriteOptions options = options_for(path());
  nlohmann::json parameters = io::parse_json_object(options.parameters);
  nlohmann::json& missing = parameters["missing_frames"] = nlohmann::json::array();
  for (Index row = 0; row < std::ssize(wanted_.frames); ++row) {
    if (!state_->has(row)) missing.push_back(wanted_.frames[row]);
  }
  options.parameters = io::dump_json(parameters);
  options.frame_hashes = state_->header().record.frame_hashes;
  state_->write_output(path(), options);

  const std::filesystem::path usual = state_path(path());
  std::filesystem::rename(file_, usual);
  const bool is_needed = !missing.empty() || parameters.contains("shard") || is_csv(path());
  if (!is_needed) std::filesystem::remove(usual);
  const bool is_unchanged = std::ssize(missing) == std::ranges::count(plan_.done, false);
  if (options_for(usual).overwrite)
    remove_earlier_files(path(), is_needed && is_unchanged ? 0 : header().dimensions().channels);
  return true;
}

}  // namespace rldecon::output
