#include "src/formats/write/workspace.hpp"

#include <algorithm>

#include "rldecon/error.hpp"

namespace rldecon::io {

Workspace::Workspace(const std::filesystem::path& path, const OutputLayout& layout,
                     const WriteOptions& options)
    : target_(resolve_target(path, options.overwrite || options.resume)),
      state_{.layout = describe_layout(layout, options),
             .fingerprint = options.fingerprint,
             .parameters = options.parameters,
             .replaces = options.overwrite,
             .end_offsets = std::vector<std::uint64_t>(layout.dimensions.volume_count())},
      earlier_{.finished = std::vector<bool>(state_.end_offsets.size())} {
  if (!options.recording && !options.resume) {
    temporary_.emplace(path, options.overwrite);
    if (!layout.compressed) check_free_space(path, layout.data_bytes());
    start_file(layout);
    return;
  }

  Journal& journal = journal_.emplace(target_);
  try {
    open_recording(layout, options);
  } catch (...) {
    // Leave nothing behind, unless it is earlier work.
    std::error_code ignored;
    const bool started_afresh = partial_.descriptor() >= 0 && !earlier_.partial;
    if (started_afresh || !std::filesystem::exists(this->path(), ignored)) journal.remove();
    throw;
  }
}

Workspace::~Workspace() {
  if (!state_.has_finished_volume()) discard();
}

void Workspace::open_recording(const OutputLayout& layout, const WriteOptions& options) {
  if (options.resume) {
    earlier_ = find_earlier_work(target_, layout, options);
  } else if (!options.overwrite &&
             Journal::read(target_).value_or(JournalState{}).has_finished_volume()) {
    throw InputError(target_.string() + ": an unfinished recording is in " +
                     path().filename().string() +
                     "; pass --resume to go on with it, or --overwrite to start again");
  }
  if (earlier_.partial) {
    state_ = *earlier_.partial;
    resolve_target(target_, state_.replaces);
  }

  partial_ = journal_->open_partial();
  if (earlier_.partial) {
    // An attempt to publish may have been cut short after it wrote the signature.
    partial_.write(0, std::string(std::min<std::uint64_t>(state_.head.bytes, 8), '\0'));
    return;
  }
  state_.inherits = earlier_.published.has_value();
  state_.replaces = state_.replaces || state_.inherits;
  // In this order, no journal ever vouches for samples that are gone.
  journal_->clear();
  if (partial_.size() > 0) partial_.resize(0);
  start_file(layout);
  journal_->write(state_);
}

void Workspace::start_file(const OutputLayout& layout) {
  state_.head = layout.format == OutputFormat::hdf5  ? hdf5_head(layout, file(), path())
                : layout.format == OutputFormat::npy ? npy_head(layout)
                                                     : tiff_head(layout);
  // The file is sparse until it is filled. A limit on its size shows now rather than hours later.
  if (!layout.compressed) file().resize(state_.head.bytes + layout.data_bytes());
}

std::filesystem::path Workspace::path() const {
  return temporary_ ? temporary_->temporary_path() : Journal::partial_path_for(target_);
}

void Workspace::record(Index volume, std::uint64_t end_offset) {
  if (journal_) {
    partial_.sync();
    journal_->record(volume, std::ssize(state_.end_offsets), end_offset);
  }
  state_.end_offsets[volume] = end_offset;
}

void Workspace::commit() {
  if (temporary_) return temporary_->commit();
  partial_.sync();
  move_into_place(path(), target_, state_.replaces);
  discard();
}

void Workspace::discard() {
  if (journal_) journal_->remove();
  journal_.reset();
  temporary_.reset();
}

}  // namespace rldecon::io
