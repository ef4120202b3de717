#include <algorithm>
#include <set>

#include "src/base/arithmetic.hpp"
#include "src/formats/atomic_file.hpp"
#include "src/formats/dataset.hpp"
#include "src/formats/folder.hpp"
#include "src/formats/json.hpp"
#include "src/output/earlier_releases.hpp"
#include "src/output/images.hpp"

namespace rldecon::output {
namespace {

/// Removes what a kill left of a file or a store on its way to this name, or from it.
void remove_remnants(const std::filesystem::path& file) {
  std::error_code ignored;
  for (const char* suffix : {"0.partial", "0.store"})
    std::filesystem::remove_all(io::hidden_name(file, suffix), ignored);
}

/// A store that was removed in place could be left in part, and then not be known for ours.
void remove_volume(const std::filesystem::path& file) {
  std::error_code gone;  // Another shard may have been first.
  std::filesystem::rename(file, io::hidden_name(file, "0.store"), gone);
  remove_remnants(file);
  if (is_present(file)) io::throw_write_error(file, gone.value());
}

/// Each frame's file has its name, with the frame's hash in its record, once it is whole.
class FrameFiles : public ImageOutput {
 public:
  FrameFiles(Wanted wanted, Index channels, std::map<Index, FrameFile> files, Monitor& monitor)
      : ImageOutput(std::move(wanted), monitor), files_(std::move(files)), channels_(channels) {}

  void start(Index row, Shape volume,
             const std::function<void(io::WriteOptions&)>& describe) override {
    io::WriteOptions options = options_for(file_of(row));
    describe(options);
    auto writer = std::make_shared<io::VolumeWriter>(file_of(row),
                                                     io::Dimensions{1, channels_, volume}, options);
    const std::scoped_lock lock(mutex_);
    writers_[row] = std::move(writer);
  }

  Index write(Index row, Index channel, Point corner, StackView box) override {
    return writer_of(row)->write_box({0, channel}, corner, box);
  }

  void open() override {
    for (Index row = 0; row < std::ssize(wanted_.own_frames); ++row) remove_remnants(file_of(row));
  }

  void abandon(Index row) override {
    const std::scoped_lock lock(mutex_);
    writers_.erase(row);
  }

 protected:
  [[nodiscard]] std::filesystem::path file_of(Index row) const {
    return files_.at(wanted_.own_frames[row]).path;
  }

  [[nodiscard]] Stored inspect_frame(const std::filesystem::path& file, Index number) const {
    monitor_.poll();
    Stored piece = inspect_image(file, file == path());
    piece.is_one_frame = file != path();
    if (piece.record) piece.frames = {{number, hashes_in(*piece.record, {&number, 1}).front()}};
    return piece;
  }

  void inspect(const Visit& visit) const override {
    for (const Index number : wanted_.own_frames) {
      const std::filesystem::path file = files_.at(number).path;
      if (is_present(file)) visit(inspect_frame(file, number));
    }
  }

  std::map<Index, FrameFile> files_;

 private:
  std::shared_ptr<io::VolumeWriter> writer_of(Index row) {
    const std::scoped_lock lock(mutex_);
    return writers_.at(row);
  }

  void store(Index row, FrameHash hash) override {
    writer_of(row)->commit_frame(0, hash);
    writer_of(row)->publish();
    abandon(row);
  }

  Index channels_;
  std::mutex mutex_;
  std::map<Index, std::shared_ptr<io::VolumeWriter>> writers_;
};

std::string name_of(const FrameFile& file) { return std::filesystem::path(file.path).filename(); }

/// "movie_0007" of "movie_0007.ome.tif".
std::string stem_of(const std::filesystem::path& file) {
  const std::filesystem::path stem = file.stem();
  return io::lower_case_extension(stem) == ".ome" ? stem.stem() : stem;
}

/// What tells the volumes of one run from those of others.
nlohmann::json run_of(const io::Provenance& record) {
  return {record.fingerprint, io::parse_json_object(record.parameters)["inputs"]};
}

/// Runs on other inputs may use the folder too, but all volumes of one input are of one run.
class FolderOutput final : public FrameFiles {
 public:
  FolderOutput(Wanted wanted, Index channels, std::map<Index, FrameFile> files, Folder folder,
               Monitor& monitor)
      : FrameFiles(std::move(wanted), channels, std::move(files), monitor),
        folder_(std::move(folder)),
        inputs_(io::parse_json_object(wanted_.write.parameters).at("inputs")) {
    for (auto above = std::filesystem::absolute(path()) / ""; !is_present(above.parent_path());) {
      above = above.parent_path();
      absent_.push_back(above);
    }
    const auto nearest = absent_.empty() ? path() : absent_.back().parent_path();
    if (!std::filesystem::is_directory(nearest))
      throw InputError(path().string() + ": a file has this folder's name. Choose another.");
    io::check_writable(absent_.empty() ? hidden_prefix() : absent_.back(), true);
  }

  /// A run that is refused leaves no folder behind. Any other's is not empty.
  ~FolderOutput() override {
    if (!claim_) return;
    claim_.reset();
    std::error_code ignored;
    for (const auto& folder : absent_) {
      if (!is_open_) std::filesystem::remove(folder, ignored);
    }
  }

  void claim() override {
    std::filesystem::create_directories(path());
    Output::claim();
  }

 private:
  std::filesystem::path hidden_prefix() const override { return path() / ".rldecon."; }
  std::filesystem::path marker() const override {
    return hidden_prefix().string() + "overwriting-" + inputs_.at("frames").get<std::string>();
  }
  bool resumes_overwrite() const override {
    return Output::resumes_overwrite() ||
           is_present(earlier_marker(wanted_, folder_.own_selection));
  }

  std::string part_name(Index frame) const override { return name_of(files_.at(frame)); }
  std::vector<std::string> shared_inputs() const override {
    std::vector<std::string> images;
    for (const auto& [number, file] : files_) images.push_back(file.image);
    return images;
  }

  void inspect(const Visit& visit) const override {
    FrameFiles::inspect(visit);
    if (wanted_.mode != Mode::overwrite) sample_others(false, visit);
  }

  /// Of the volumes that other shards, or also other ranges, have left. The oldest is among them.
  void sample_others(bool only_selected, const Visit& visit) const {
    std::vector<std::pair<std::filesystem::file_time_type, Index>> others;
    for (const auto& [number, file] : files_) {
      if (std::ranges::binary_search(wanted_.own_frames, number) ||
          (only_selected && !std::ranges::binary_search(wanted_.frames, number)))
        continue;
      std::error_code absent;
      const auto written = std::filesystem::last_write_time(file.path, absent);
      if (!absent) others.emplace_back(written, number);
    }
    std::ranges::sort(others);
    std::vector<Index> sample = spread_over(std::ssize(others), wanted_.source.sample_size);
    if (!sample.empty()) sample.front() = 0;
    for (const Index i : sample) {
      const Stored piece = inspect_frame(files_.at(others[i].second).path, others[i].second);
      if (piece.record && is_result(*piece.record)) visit(piece);
    }
  }

  /// Whether the volumes of the other shards are this run's already.
  [[nodiscard]] bool others_are_replaced() const try {
    Wanted resuming = wanted_;
    resuming.mode = Mode::resume;
    return !plan_resume(std::bind_front(&FolderOutput::sample_others, this, true), resuming)
                .replaces;
  } catch (const InputError&) {
    return false;
  }

  void open() override {
    FrameFiles::open();
    is_open_ = true;
    overwrites_ = wanted_.mode == Mode::overwrite || resumes_overwrite() || plan_.replaces;
    if (!overwrites_) return;
    FrameFiles::inspect([&](const Stored& piece) {
      nlohmann::json run = run_of(piece.record.value_or(io::Provenance{}));
      if (run[1] != inputs_ &&
          io::json_member(run[1], "names", nlohmann::json()) == inputs_["names"])
        old_runs_.insert(run);
    });
  }

  bool conclude() override {
    if (!overwrites_ || (!has_any_frame() && !is_shared())) return true;
    for (Index row = 0; row < std::ssize(wanted_.own_frames); ++row) {
      if (!is_done(row) && options_for(file_of(row)).overwrite) remove_volume(file_of(row));
    }
    if (!others_are_replaced()) return false;
    if (wanted_.mode == Mode::overwrite || resumes_overwrite()) remove_rest_of_old_run();
    std::filesystem::remove(earlier_marker(wanted_, folder_.own_selection));
    return true;
  }

  /// For a volume that is not of a selected frame. `frame` is the one that has its stem, or null.
  [[nodiscard]] bool is_of_old_run(const Stored& piece, const io::Provenance& record,
                                   const FrameFile* frame) const {
    nlohmann::json parameters = io::parse_json_object(record.parameters);
    const std::string image =
        io::without_folders(io::json_member<std::string>(parameters["files"], "image", ""));
    // A scale that was chosen depends on the frames that were selected.
    parameters["scale"] = wanted_.decisive.at("scale");
    const bool has_other_parameters =
        !first_change(parameters, wanted_.decisive, wanted_.defaults).empty();
    if (frame == nullptr) {
      // Its input has gone, or has become shorter.
      return old_runs_.contains(run_of(record)) &&
             (has_other_parameters || std::ranges::any_of(files_, [&](const auto& own) {
                return own.second.image == image;
              }));
    }
    if (!parameters.contains("frame") || image != frame->image) return false;
    const bool has_other_data =
        piece.frames.front().hash != wanted_.source.hash(piece.frames.front().number);
    // In another format and of other data, it is another recording's.
    return piece.path.filename() == name_of(*frame) ? has_other_parameters || has_other_data
                                                    : has_other_parameters && !has_other_data;
  }

  void remove_rest_of_old_run() const {
    std::map<std::string, Index> numbers;
    for (const auto& [number, file] : files_) numbers[stem_of(file.path)] = number;
    for (const auto& entry : std::filesystem::directory_iterator(path())) {
      const auto found = numbers.find(stem_of(entry.path()));
      const Index number = found == numbers.end() ? -1 : found->second;
      const FrameFile* frame = number < 0 ? nullptr : &files_.at(number);
      const bool is_selected = frame != nullptr && entry.path().filename() == name_of(*frame) &&
                               std::ranges::binary_search(wanted_.frames, number);
      if (is_selected || (frame == nullptr && old_runs_.empty())) continue;
      const Stored piece = inspect_frame(entry.path(), number);
      if (!piece.record || !piece.addition.empty() || folder_.is_spared(entry.path()) ||
          !is_of_old_run(piece, *piece.record, frame))
        continue;
      remove_volume(entry.path());
      monitor_.warn(path().string() + ": --overwrite has removed the earlier run's other volumes");
    }
  }

  Folder folder_;
  /// The hashes of the inputs' "names" as they were given, and of the list of all their "frames".
  nlohmann::json inputs_;
  /// The runs on inputs of these names, but with other frames, whose volumes this one replaces.
  std::set<nlohmann::json> old_runs_;
  /// The folders that were not there, the deepest first.
  std::vector<std::filesystem::path> absent_;
  bool is_open_ = false;
  bool overwrites_ = false;
};

}  // namespace

std::unique_ptr<ImageOutput> frame_files(Wanted wanted, Index channels,
                                         std::map<Index, FrameFile> files,
                                         std::optional<Folder> folder, Monitor& monitor) {
  if (!folder)
    return std::make_unique<FrameFiles>(std::move(wanted), channels, std::move(files), monitor);
  return std::make_unique<FolderOutput>(std::move(wanted), channels, std::move(files),
                                        std::move(*folder), monitor);
}

}  // namespace rldecon::output
