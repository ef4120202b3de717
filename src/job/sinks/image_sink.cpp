#include "src/job/sinks/image_sink.hpp"

#include <algorithm>

#include "src/formats/atomic_file.hpp"
#include "src/formats/write/journal.hpp"
#include "src/formats/zarr/store.hpp"
#include "src/job/output_names.hpp"

namespace rldecon::job {

bool is_present(const std::filesystem::path& file) {
  std::error_code ignored;
  // Workflow managers make an empty folder for a store ahead of the run.
  if (io::zarr::has_store_name(file) && std::filesystem::is_directory(file, ignored) &&
      std::filesystem::is_empty(file, ignored))
    return false;
  return std::filesystem::exists(std::filesystem::symlink_status(file, ignored));
}

Json describe_output(const char* name, const std::filesystem::path& file,
                     const std::vector<Index>& shape) {
  return {{name, {{"file", file.string()}, {"shape", shape}}}};
}

ImageSink::ImageSink(Batch& batch, std::filesystem::path path, OutputRecord record)
    : batch_(batch),
      path_(std::move(path)),
      record_(std::move(record)),
      dimensions_{1, batch.spec.channels(), batch.volume},
      finished_(batch.records.size()) {}

void ImageSink::plan_files(Batch& batch) {
  const io::WriteOptions& write = batch.job.write;
  const bool folder = batch.writes_folder();
  replaces_files_ = write.resume && is_present(overwrite_marker());
  if (folder) {
    name_files(batch);
  } else {
    batch.claim_output(path_);
  }
  for (const FrameRecord& record : batch.records) {
    const bool present = is_present(record.output);
    // A folder may not have been made yet.
    if (!present && folder) continue;
    replaces_files_ = replaces_files_ || (present && write.overwrite);
    if (present && write.resume) {
      try {
        record_.require_same_input(record.output, record_.require_same_run(record.output), record);
        finished_[record.row] = true;
      } catch (const InputError&) {
        if (!replaces_files_) throw;
      }
    } else if (!write.overwrite && folder) {
      throw InputError(record.output + ": it exists. Use --resume to do only what is missing, or " +
                       "--overwrite to replace it.");
    } else {
      io::check_writable(record.output, write.overwrite);
    }
  }
}

/// Names are checked over the whole recording, since other shards and ranges share the folder.
void ImageSink::name_files(Batch& batch) {
  const std::string& format = batch.job.format;
  const std::string extension = format.empty() || format.starts_with('.') ? format : "." + format;
  if (!format.empty() &&
      (format.find('/') != std::string::npos || !is_output_format("a" + extension))) {
    throw InputError("--format: '" + format + "' is not one of tif, ome.tif, ome.zarr, h5 and npy");
  }
  const Recording& recording = batch.recording;
  const auto file_of = [&](const Frame& frame) {
    return path_ / output_name(recording.input_of(frame), frame.index, extension);
  };
  bool compared = !batch.job.write.resume || replaces_files_;
  for (const Frame& frame : recording.frames()) {
    const std::filesystem::path file = file_of(frame);
    if (batch.outputs.contains(file)) {
      const Frame& first = *std::ranges::find_if(recording.frames(), [&](const Frame& other) {
        std::error_code ignored;
        return file_of(other) == file || std::filesystem::equivalent(file_of(other), file, ignored);
      });
      throw InputError(recording.describe(first) + " and " + recording.describe(frame) +
                       " would both be written to " + file.string() +
                       ".\nRename one, or give them separate output folders.");
    }
    batch.claim_output(file);
    if (!compared && is_present(file)) {
      (void)record_.require_same_run(file);
      compared = true;
    }
  }
  for (FrameRecord& record : batch.records) record.output = file_of(record.frame).string();
}

void ImageSink::plan_recording(Batch& batch, Shape shape, const io::WriteOptions& options) {
  dimensions_ = {std::ssize(record_.frames()), batch.spec.channels(), shape};
  recording_options_ = options;
  recording_options_->recording = true;
  (void)io::output_format(path_);
  batch.claim_output(path_);
  if (options.shard && options.overwrite) {
    throw InputError(path_.string() +
                     ": all shards write this store, so none may replace it. Delete it first, and "
                     "leave out --overwrite.");
  }
  if (!options.resume && !options.shard) return io::check_writable(path_, options.overwrite);
  std::vector<io::Provenance> earlier;
  const std::optional<io::JournalState> journal =
      io::Journal::read(io::resolve_target(path_, true));
  if (journal && journal->parameters != "{}") {
    earlier.push_back({.parameters = journal->parameters, .fingerprint = journal->fingerprint});
    record_.require_same_run(path_, earlier.back());
  }
  // What an interrupted --overwrite was to replace is still there, and does not count.
  if (is_present(path_) && (!journal || journal->inherits)) {
    earlier.push_back(record_.require_same_run(path_));
  }
  const std::vector<bool> volumes = io::finished_volumes(path_, dimensions_, *recording_options_);
  std::vector<bool> frames;
  for (auto first = volumes.begin(); first != volumes.end(); first += dimensions_.channels) {
    frames.push_back(std::count(first, first + dimensions_.channels, false) == 0);
  }
  for (const FrameRecord& record : batch.records)
    finished_[record.row] = frames[frame_in_file(record)];
  if (!options.resume && std::ranges::count(finished_, true) > 0) {
    throw InputError(
        path_.string() +
        ": it holds frames of this shard already. Use --resume to do only what is missing.");
  }
  for (const io::Provenance& record : earlier) {
    // A frame that had failed by then may since have been mended.
    std::vector<bool> vouched = frames;
    for (const io::Slot& slot : record.missing) {
      if (slot.frame >= 0 && slot.frame < dimensions_.frames) vouched[slot.frame] = false;
    }
    record_.require_same_inputs(path_, record, vouched);
  }
  warn_of_newer_input(batch, *this, path_, io::Journal::path_for(path_));
}

void warn_of_newer_input(const Batch& batch, const Sink& sink, const std::filesystem::path& output,
                         const std::filesystem::path& unfinished) {
  // A file that is missing gets the earliest time there is.
  const auto modified = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::last_write_time(file, ignored);
  };
  const auto written = std::max(modified(output), modified(unfinished));
  for (const FrameRecord& record : batch.records) {
    const std::string& input = batch.recording.input_of(record.frame).name;
    if (!sink.has(record) || modified(io::split_input(input).file) <= written) continue;
    batch.monitor.warn(
        input + " is newer than its result in " + output.string() +
        ", which is kept. If its data changed, use --overwrite in place of --resume.");
    return;
  }
}

/// While this marker exists, this run may replace the files that other runs left in the folder.
std::filesystem::path ImageSink::overwrite_marker() const {
  const std::string frames = describe_selection(
      batch_, std::span(batch_.selected)
                  .subspan(batch_.records.front().position, batch_.records.size()))["hash"];
  return path_ /
         (".overwriting-" + record_.options_for(batch_.records.front()).fingerprint + frames);
}

void ImageSink::prepare() {
  if (recording_options_) {
    recording_ = std::make_shared<io::VolumeWriter>(path_, dimensions_, *recording_options_);
    return;
  }
  if (batch_.writes_folder()) {
    std::error_code failure;
    std::filesystem::create_directories(path_, failure);
    if (failure == std::errc::file_exists) {
      throw InputError(path_.string() + ": a file has this folder's name. Choose another.");
    }
    if (failure) io::throw_write_error(path_.string(), failure.value());
  }
  if (replaces_files_ && batch_.writes_folder()) io::write_file(overwrite_marker(), "", true);
  const auto first = std::ranges::find(finished_, false) - finished_.begin();
  if (first < std::ssize(finished_)) io::check_writable(batch_.records[first].output, true);
}

std::shared_ptr<io::VolumeWriter> ImageSink::open(const FrameRecord& record, Shape shape) const {
  if (recording_) return recording_;
  io::WriteOptions options = record_.options_for(record);
  options.resume = false;
  options.overwrite = options.overwrite || replaces_files_;
  return std::make_shared<io::VolumeWriter>(
      record.output, io::Dimensions{1, dimensions_.channels, shape}, options);
}

Index ImageSink::frame_in_file(const FrameRecord& record) const {
  if (!recording_options_) return 0;
  return recording_options_->shard ? record.position : record.row;
}

Index ImageSink::write(io::VolumeWriter& writer, const FrameRecord& record, Index channel,
                       Point corner, StackView box) const {
  const io::Slot slot{frame_in_file(record), channel};
  // A kill may have come between two channels of one frame.
  return writer.has(slot) ? 0 : writer.write_box(slot, corner, box);
}

void ImageSink::publish() {
  const auto is_stored = [this](const FrameRecord& record) {
    return record.status == FrameStatus::done || has(record);
  };
  // The other shards of a store wait to hear of this one's frames, even if all have failed.
  if (recording_ && (recording_options_->shard || std::ranges::any_of(batch_.records, is_stored))) {
    recording_->publish();
  }
  std::error_code ignored;
  if (replaces_files_ && std::ranges::all_of(batch_.records, is_stored)) {
    std::filesystem::remove(overwrite_marker(), ignored);
  }
}

Json ImageSink::describe_as(const char* name) const {
  return describe_output(
      name, path_,
      io::OutputLayout(path_, dimensions_, recording_options_.value_or(io::WriteOptions{}))
          .shape());
}

}  // namespace rldecon::job
