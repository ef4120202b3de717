#include <algorithm>

#include "src/formats/atomic_file.hpp"
#include "src/formats/hyperstack.hpp"
#include "src/formats/write/journal.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/formats/zarr/writer.hpp"
#include "src/output/earlier_releases.hpp"
#include "src/output/images.hpp"

namespace rldecon::output {
namespace {

class RecordingFile final : public ImageOutput {
 public:
  RecordingFile(Wanted wanted, Index channels, Shape shape, bool resumable, Monitor& monitor)
      : ImageOutput(std::move(wanted), monitor),
        layout_(path(), {std::ssize(wanted_.frames), channels, shape}, wanted_.write),
        target_(io::resolve_target(path(), true)),
        begin_(std::ranges::lower_bound(wanted_.frames, wanted_.own_frames.front()) -
               wanted_.frames.begin()),
        resumable_(resumable) {
    if (is_shared() && wanted_.mode == Mode::overwrite) {
      throw InputError(
          path().string() +
          ": all shards write this store, so none may replace it. Delete it first, and "
          "leave out --overwrite.");
    }
  }

  Index write(Index row, Index channel, Point corner, StackView box) override {
    return writer_->write_box({begin_ + row, channel}, corner, box);
  }
  void abandon(Index row) override { writer_->drop_frame(begin_ + row); }

 private:
  [[nodiscard]] bool is_store() const { return layout_.format == io::OutputFormat::ome_zarr; }

  void inspect(const Visit& visit) const override {
    const std::filesystem::path partial = io::partial_path(target_);
    if (!is_store()) {
      inspect_journal(visit);
    } else if (is_present(partial)) {
      Stored piece = inspect_finished(partial);
      piece.is_unfinished = piece.supersedes = true;
      piece.is_named = false;
      visit(piece);
    }
    if (is_present(path())) visit(inspect_finished(path()));
  }

  void inspect_journal(const Visit& visit) const {
    const std::filesystem::path file = io::Journal::path_for(target_);
    Stored piece{.path = io::partial_path(target_), .is_unfinished = true};
    std::optional<io::Journal> journal;
    try {
      if (is_present(file)) journal = io::Journal::read(target_);
    } catch (const InputError&) {
      return visit(inspect_damaged(file, io::Journal::kSignature, "it is damaged"));
    }
    if (!is_present(piece.path) || (!journal && is_present(file))) return;
    if (journal) {
      io::StoredRecording& recording = journal->recording;
      for (const std::uint64_t end : journal->end_offsets) recording.volumes.push_back(end != 0);
      recording.layout = with_scale_respelled(recording.layout);
      describe(piece, recording, layout_.compressed ? layout_.strip_height : 0);
      const std::uint64_t size = io::File::open(piece.path).size();
      if (std::ranges::any_of(journal->end_offsets, [&](std::uint64_t end) { return end > size; }))
        piece.obstacle = "it is shorter than its journal says";
    }
    visit(std::move(piece));
  }

  [[nodiscard]] Stored inspect_finished(const std::filesystem::path& file) const {
    Stored piece = inspect_image(file, true);
    if (!piece.record || wanted_.mode == Mode::overwrite) return piece;
    if (io::zarr::is_store(file)) {
      piece.is_unfinished = !io::zarr::metadata_file(file);
      describe(piece, io::zarr::read_recording(file, layout_));
      return piece;
    }
    const auto stack = io::open_hyperstack(file, io::Reading::volumes, {.all_channels = true});
    const io::Dimensions& size = stack.dimensions();
    io::StoredRecording recording{*piece.record,
                                  describe_layout(size, stack.info().type, piece.record->scale),
                                  std::vector<bool>(size.volume_count(), true)};
    for (const auto [frame, channel] : recording.record.missing) {
      if (frame >= 0 && frame < size.frames) recording.volumes[frame * size.channels] = false;
    }
    describe(piece, recording);
    return piece;
  }

  void describe(Stored& piece, const io::StoredRecording& recording, Index strip_height = 0) const {
    piece.record = recording.record;
    piece.supersedes = recording.supersedes;
    const io::Dimensions& size = layout_.dimensions;
    const std::string layout =
        describe_layout(size, layout_.type, wanted_.write.scale, strip_height);
    if (recording.layout == layout && std::ssize(recording.volumes) == size.volume_count()) {
      piece.frames = stored_frames(recording.record, wanted_, [&](Index frame) {
        const auto first = recording.volumes.begin() + frame * size.channels;
        return std::count(first, first + size.channels, false) == 0;
      });
    } else if (is_store() || std::ranges::count(recording.volumes, true) > 0) {
      piece.obstacle = "it holds " + recording.layout + ", but this run makes " + layout;
      piece.has_other_shape = true;
    }
  }

  void open() override {
    const auto open_writer = [&] {
      // Another shard may have begun the store since it was last looked at.
      if (is_shared()) check();
      io::WriteOptions options = options_for(path());
      options.frame_hashes.resize(wanted_.frames.size());
      std::ranges::copy(plan_.hashes, options.frame_hashes.begin() + begin_);
      const io::Resumable resumable{&claim_->file(), keeps(io::partial_path(target_)),
                                    keeps(path()), plan_.done, begin_};
      writer_ =
          std::make_unique<io::VolumeWriter>(path(), layout_.dimensions, options,
                                             resumable_ ? std::optional(resumable) : std::nullopt);
    };
    is_shared() ? claim_->in_turn(open_writer) : open_writer();
  }

  void store(Index row, FrameHash hash) override { writer_->commit_frame(begin_ + row, hash); }

  bool conclude() override {
    const auto publish_writer = [&] { writer_->publish(); };
    is_shared() ? claim_->in_turn(publish_writer) : publish_writer();
    return true;
  }

  io::OutputLayout layout_;
  std::filesystem::path target_;
  /// The place of the run's first frame.
  Index begin_;
  bool resumable_;
  std::unique_ptr<io::VolumeWriter> writer_;
};

}  // namespace

std::unique_ptr<ImageOutput> recording_file(Wanted wanted, Index channels, Shape shape,
                                            bool resumable, Monitor& monitor) {
  wanted.write.recording = true;
  return std::make_unique<RecordingFile>(std::move(wanted), channels, shape, resumable, monitor);
}

}  // namespace rldecon::output
