#include <algorithm>
#include <chrono>

#include "src/formats/hyperstack.hpp"
#include "src/formats/write/destination.hpp"
#include "src/formats/write/journal.hpp"
#include "src/formats/write/sample_store.hpp"

namespace rldecon::io {
namespace {

/// A resumable output grows in a partial file with a journal, and any other in a temporary file.
class FileDestination final : public Destination {
 public:
  explicit FileDestination(const WriteRequest& request)
      : request_(request),
        layout_(request.layout),
        channels_(layout_.dimensions.channels),
        target_(resolve_target(request.path, request.options.overwrite)),
        journal_{.recording = {request.provenance},
                 .end_offsets = std::vector<std::uint64_t>(layout_.dimensions.volume_count())} {
    if (request.resumable) {
      try {
        open_partial(*request.resumable);
      } catch (...) {
        if (!request.resumable->keeps_partial) remove_partial();
        throw;
      }
    } else {
      temporary_.emplace(request.path, request.options.overwrite);
      if (!layout_.compressed) check_free_space(request.path, layout_.data_bytes());
      start_file();
    }
    store_.emplace(layout_, file(), target_, journal_.head.bytes,
                   std::ranges::max(journal_.end_offsets), request.options.threads);
    // Beside writing more than this, a sync costs less than hashing would.
    constexpr std::uint64_t kLargeFrameBytes = 64 << 20;
    if (request.resumable && layout_.data_bytes() / layout_.dimensions.frames < kLargeFrameBytes)
      store_->hash_writes();
  }

  ~FileDestination() override {
    if (!has_committed_) remove_partial();
  }

  Index write_box(Slot slot, Point corner, StackView box, double scale) override {
    store_->take_writes();  // Those of a box that failed.
    const Index clipped = store_->write_box(slot, corner, box, scale);
    if (store_->is_covered(slot)) offsets_of(slot.frame)[slot.channel] = store_->finish(slot);
    for (const HashedRange& write : store_->take_writes()) writes_[slot.frame].push_back(write);
    return clipped;
  }

  void commit_frame(Index frame, FrameHash hash) override {
    std::vector<FrameHash>& hashes = journal_.recording.record.frame_hashes;
    hashes.resize(layout_.dimensions.frames);
    hashes[frame] = hash;
    if (!request_.resumable) return;
    unsynced_.push_back(frame);
    if (!put_off_sync(frame)) sync_frames();
    writes_.erase(frame);
    has_committed_ = true;
  }

  void drop_frame(Index frame) override {
    for (Index channel = 0; channel < channels_; ++channel) store_->abandon({frame, channel});
    std::ranges::fill(offsets_of(frame), 0);
    writes_.erase(frame);
  }

  void publish() override {
    if (!has_committed_ && (request_.resumable || std::ranges::max(journal_.end_offsets) == 0))
      return;
    fill_gaps();
    const auto strips = [&](Slot slot) {
      return store_->strips(slot, offsets_of(slot.frame)[slot.channel]);
    };
    const FilledFile filled{file(),        path(), journal_.head,
                            store_->end(), strips, journal_.recording.record};
    // This drops what a killed run left of a volume or of the structure.
    if (file().size() != filled.end) file().resize(filled.end);

    const bool overwrite = request_.options.overwrite;
    if (layout_.format == OutputFormat::hdf5 && layout_.compressed) {
      AtomicFile output(target_, overwrite);
      assemble_hdf5(layout_, filled, output.temporary_path());
      output.commit();
      return remove_partial();
    }
    const auto add_structure = layout_.format == OutputFormat::hdf5  ? finish_hdf5
                               : layout_.format == OutputFormat::npy ? finish_npy
                                                                     : finish_tiff;
    add_structure(layout_, filled);
    if (temporary_) return temporary_->commit();
    partial_.sync();
    move_into_place(path(), target_, overwrite);
    remove_partial();
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Gives the frame a line of the journal, unless a sync is due.
  bool put_off_sync(Index frame) {
    if (!store_->hashes_writes() || Clock::now() - last_sync_ >= request_.resumable->sync_interval)
      return false;
    try {
      journal_file_.write(journal_file_.size(), journal_.unsynced_line(frame, writes_[frame]));
      return true;
    } catch (const StorageError&) {
      return false;  // A sync needs no room.
    }
  }

  void sync_frames() {
    // In this order, the journal never vouches for what it or the file may lack. A sync that has
    // failed may seem to work the next time, so its frames are not tried again.
    const std::vector<Index> frames = std::exchange(unsynced_, {});
    try {
      partial_.sync();
    } catch (const StorageError&) {
      // Their bytes may stay in the page cache, where a resume would find them whole.
      journal_file_.resize(journal_bytes_);
      throw;
    }
    for (const Index frame : frames) {
      const FrameHash hash = journal_.recording.record.frame_hashes[frame];
      journal_file_.write(hashes_start_ + 16 * frame, to_hex({&hash, 1}));
      const auto offsets = std::as_bytes(offsets_of(frame));
      journal_file_.write(journal_bytes_ - (layout_.dimensions.frames - frame) * offsets.size(),
                          offsets);
    }
    if (journal_file_.size() > journal_bytes_) journal_file_.resize(journal_bytes_);
    last_sync_ = Clock::now();
  }

  [[nodiscard]] const File& file() const { return temporary_ ? temporary_->file() : partial_; }
  [[nodiscard]] std::filesystem::path path() const {
    return temporary_ ? temporary_->temporary_path() : partial_path(target_);
  }
  std::span<std::uint64_t> offsets_of(Index frame) {
    return std::span(journal_.end_offsets).subspan(frame * channels_, channels_);
  }

  void start_file() {
    journal_.head = layout_.format == OutputFormat::hdf5  ? hdf5_head(layout_, file(), path())
                    : layout_.format == OutputFormat::npy ? npy_head(layout_)
                                                          : tiff_head(layout_);
    // The file is sparse until it is filled. A limit on its size shows now rather than hours later.
    if (!layout_.compressed) file().resize(journal_.head.bytes + layout_.data_bytes());
  }

  void open_partial(const Resumable& resumable) {
    const std::filesystem::path journal_path = Journal::path_for(target_);
    // A partial file is never without a journal, which is how it is known to be ours.
    journal_file_ = resumable.claim->under_claim(journal_path, request_.path);
    partial_ = resumable.claim->under_claim(path(), request_.path);
    if (const auto earlier = resumable.keeps_partial ? Journal::read(target_) : std::nullopt) {
      journal_.head = earlier->head;
      journal_.end_offsets = earlier->end_offsets;
      has_committed_ = std::ranges::max(journal_.end_offsets) > 0;
      // An attempt to publish may have been cut short after it wrote the signature.
      partial_.write(0, std::string(std::min<std::uint64_t>(journal_.head.bytes, 8), '\0'));
    } else {
      journal_file_.resize(0);
      journal_file_.sync();
      partial_.resize(0);
      start_file();
    }
    journal_.recording.supersedes = request_.options.overwrite && !resumable.keeps_published;
    journal_.recording.layout =
        describe_layout(layout_.dimensions, layout_.type, request_.options.scale,
                        layout_.compressed ? layout_.strip_height : 0);
    journal_.recording.record.frame_hashes.resize(layout_.dimensions.frames);
    const std::string bytes = journal_.bytes();
    hashes_start_ = find_frame_hashes(bytes);
    journal_bytes_ = bytes.size();
    partial_.sync();  // This also throws if another process has taken the output over.
    write_file(journal_path, bytes, true);
    journal_file_ = resumable.claim->under_claim(journal_path, request_.path);
  }

  void remove_partial() {
    if (journal_file_.descriptor() < 0 || !journal_file_.is_ours()) return;
    std::error_code ignored;
    std::filesystem::remove(path(), ignored);
    std::filesystem::remove(Journal::path_for(target_), ignored);
  }

  /// Stores the frames that the file lacks: from the published one, or else as missing.
  void fill_gaps() {
    std::optional<Hyperstack> published;
    for (Index frame = 0; frame < layout_.dimensions.frames; ++frame) {
      if (std::ranges::count(offsets_of(frame), 0) == 0) continue;
      drop_frame(frame);
      for (Slot slot{frame}; slot.channel < channels_; ++slot.channel) {
        if (request_.resumable && request_.resumable->finished[frame]) {
          if (!published)
            published = open_hyperstack(target_, Reading::volumes, {.all_channels = true});
          write_planes(slot, published->planes(slot), 1);
          continue;
        }
        journal_.recording.record.missing.push_back(slot);
        store_->fill(slot, layout_.missing_value());
        offsets_of(frame)[slot.channel] = store_->finish(slot);
      }
    }
  }

  const WriteRequest& request_;
  const OutputLayout& layout_;
  Index channels_;
  std::filesystem::path target_;
  /// Ahead of its file by the frames that are under way.
  Journal journal_;
  File journal_file_;
  std::uint64_t hashes_start_ = 0;
  /// Without the lines at its end.
  std::uint64_t journal_bytes_ = 0;
  /// Of the frames that are under way.
  std::map<Index, std::vector<HashedRange>> writes_;
  std::vector<Index> unsynced_;
  Clock::time_point last_sync_ = Clock::now();
  bool has_committed_ = false;
  File partial_;
  std::optional<AtomicFile> temporary_;
  std::optional<SampleStore> store_;
};

}  // namespace

std::unique_ptr<Destination> open_file_destination(const WriteRequest& request) {
  return std::make_unique<FileDestination>(request);
}

}  // namespace rldecon::io
