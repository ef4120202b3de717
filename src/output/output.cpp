#include "src/output/output.hpp"

#include <algorithm>
#include <fstream>
#include <random>

#include "src/base/arithmetic.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/dataset.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/hash.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/formats/zarr/writer.hpp"
#include "src/output/earlier_releases.hpp"
#include "src/output/file_set.hpp"
#include "src/output/side_file.hpp"

namespace rldecon::output {
namespace {

/// A marker has the fingerprint of the run that overwrites, and the stamp of what it found.
std::array<std::string, 2> read_marker(const std::filesystem::path& marker) {
  std::array<std::string, 2> words;
  std::ifstream(marker) >> words[0] >> words[1];
  return words;
}

/// Without a fingerprint, it is removed.
void write_marker(const std::filesystem::path& marker, const std::array<std::string, 2>& words) {
  std::error_code ignored;
  if (words[0].empty()) return static_cast<void>(std::filesystem::remove(marker, ignored));
  io::write_file(marker, words[0] + " " + words[1], true);
}

std::string stamp_text(const std::filesystem::path& file) {
  return std::to_string(stamp_of({&file, 1}));
}

}  // namespace

Output::Output(Wanted wanted, Monitor& monitor)
    : wanted_(std::move(wanted)), monitor_(monitor), committed_(wanted_.own_frames.size()) {}

void Output::check() {
  // A file that is missing has the earliest time there is.
  const auto modified = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::last_write_time(file, ignored);
  };
  auto written = std::filesystem::file_time_type::min();
  const bool resumes = wanted_.mode == Mode::resume && resumes_overwrite();
  const std::string stamp = read_marker(marker())[1];
  const auto stored = [&](const Visit& visit) {
    inspect([&](Stored piece) {
      // Another program's file must be the very one that the user chose to give up.
      piece.is_superseded |= resumes && (piece.record || stamp == stamp_text(piece.path));
      written = std::max(written, modified(piece.path));
      visit(std::move(piece));
    });
  };
  plan_ = {};
  plan_ = plan_resume(stored, wanted_);
  for (const auto& [file, is_kept] : plan_.kept) {
    if (!is_kept && !file.ends_with(".partial")) (void)io::resolve_target(file, true);
  }
  if (!plan_.redone_because.empty())
    monitor_.warn(path().string() + ": its frames are done again, since " + plan_.redone_because);
  for (const Index frame : plan_.unverified) {
    const std::string input = wanted_.source.input(frame);
    if (modified(io::split_input(input).file) <= written) continue;
    return monitor_.warn(input + " is newer than its result in " + path().string() +
                         ", where rldecon 0.1.0 left no hash of it. If its data changed, use "
                         "--overwrite in place of --resume.");
  }
}

void Output::claim() {
  std::random_device random;
  const std::uint64_t run = std::uint64_t{random()} << 32 | random();
  // No two runs may have one frame, and those that share an input must agree on all else.
  std::vector<Claim::Term> terms;
  for (const Index frame : wanted_.own_frames)
    terms.push_back({io::short_hash("frame " + part_name(frame)), run});
  for (const std::string& input : shared_inputs())
    terms.push_back({io::short_hash("input " + input), io::short_hash(wanted_.write.fingerprint)});
  for (const StoredFrame& frame :
       is_shared() ? wanted_.source.sample() : std::vector<StoredFrame>())
    terms.push_back({io::short_hash("data " + part_name(frame.number)), frame.hash});
  claim_.emplace(hidden_prefix(), path(), std::move(terms), monitor_);
  check();
}

void Output::mark_overwrite() {
  // In a folder, what is to be replaced may all be other shards'.
  if (!plan_.replaces && !(wanted_.mode == Mode::overwrite && is_shared())) return;
  if (!plan_.redone_because.empty()) return;
  const std::array words{wanted_.write.fingerprint, stamp_text(path())};
  if (read_marker(marker()) == words) return;
  earlier_marker_ = read_marker(marker());
  write_marker(marker(), words);
}

void Output::commit(Index row, FrameHash hash) {
  store(row, hash);
  const std::scoped_lock lock(turn_);
  committed_[row] = true;
}

void Output::publish() {
  if (conclude() && (has_any_frame() || earlier_marker_)) write_marker(marker(), {});
}

void Output::withdraw() {
  if (earlier_marker_ && !has_any_frame()) write_marker(marker(), *earlier_marker_);
}

std::filesystem::path Output::hidden_prefix() const {
  return io::hidden_name(std::filesystem::weakly_canonical(std::filesystem::absolute(path())), "");
}

std::filesystem::path Output::marker() const { return hidden_prefix().string() + "overwriting"; }

bool Output::resumes_overwrite() const {
  return read_marker(marker())[0] == wanted_.write.fingerprint;
}

bool Output::keeps(const std::filesystem::path& file) const {
  return plan_.kept.contains(file) && plan_.kept.at(file);
}

io::WriteOptions Output::options_for(const std::filesystem::path& file) const {
  io::WriteOptions options = wanted_.write;
  options.overwrite = plan_.kept.contains(file);
  return options;
}

bool Output::has_any_frame() const {
  return std::ranges::count(plan_.done, true) + std::ranges::count(committed_, true) > 0;
}

bool is_present(const std::filesystem::path& file) {
  std::error_code ignored;
  if (io::zarr::has_store_name(file) && std::filesystem::is_directory(file, ignored) &&
      std::filesystem::is_empty(file, ignored))
    return false;
  return std::filesystem::exists(std::filesystem::symlink_status(file, ignored));
}

Stored inspect_image(const std::filesystem::path& file, bool is_named) {
  const bool is_store = io::zarr::is_store(file);
  Stored piece{.path = file, .is_named = is_named && !is_store};
  try {
    piece.record = io::read_provenance(file);
  } catch (const InputError&) {
    piece.obstacle = "it is damaged, or rldecon did not write it";
  }
  if (is_store) piece.addition = io::zarr::find_addition(file);
  return piece;
}

Stored inspect_damaged(const std::filesystem::path& file, std::string_view signature,
                       const std::string& cause) {
  std::string start(signature.size(), '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  if (start != signature) return {.path = file};
  return {.path = file, .record = io::Provenance{}, .obstacle = cause, .is_unfinished = true};
}

std::vector<StoredFrame> stored_frames(const io::Provenance& record, const Wanted& wanted,
                                       const std::function<bool(Index)>& has) {
  const std::vector<FrameHash> hashes = hashes_in(record, wanted.frames);
  std::vector<StoredFrame> frames;
  std::vector<StoredFrame> others;
  for (Index place = 0; const Index number : wanted.frames) {
    const bool is_own = std::ranges::binary_search(wanted.own_frames, number);
    if (has(place)) (is_own ? frames : others).push_back({number, hashes[place]});
    ++place;
  }
  for (const Index i : spread_over(std::ssize(others), wanted.source.sample_size))
    frames.push_back(others[i]);
  return frames;
}

void require_replaceable(const std::filesystem::path& file, bool overwrite, bool is_named) {
  io::check_writable(file, overwrite);
  if (!is_present(file)) return;
  if (io::lower_case_extension(file) == ".png" && note_in_picture(file)) return;
  (void)plan_resume([&](const Visit& visit) { visit(inspect_image(file, is_named)); },
                    {.path = file, .mode = Mode::overwrite});
}

}  // namespace rldecon::output
