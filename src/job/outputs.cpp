#include "src/job/outputs.hpp"

#include <algorithm>

#include "rldecon/error.hpp"
#include "src/io/atomic_file.hpp"
#include "src/io/write/journal.hpp"
#include "src/job/output_names.hpp"

namespace rldecon::job {
namespace {

bool is_present(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(file, ignored));
}

}  // namespace

Index FrameOutput::write(Index channel, Point corner, StackView box) {
  const io::Slot slot{frame_, channel};
  // A kill may have come between two channels of one frame.
  return writer_->has(slot) ? 0 : writer_->write_box(slot, corner, box);
}

void FrameOutput::finish() {
  if (own_file_) writer_->publish();
}

void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs) {
  if (!inputs.contains(output)) return;
  throw InputError(output.string() + ": this output is also an input. Write it somewhere else.");
}

Outputs::Outputs(OutputRequest request, const Recording& recording, std::span<FrameRecord> records)
    : request_(std::move(request)), inputs_(&recording), reader_(recording), records_(records) {
  if (request_.kind == OutputKind::folder) {
    name_files(recording);
  } else {
    (void)io::output_format(request_.path);
    refuse_input_as_output(request_.path, recording.files());
    files_.insert(request_.path);
    for (FrameRecord& record : records_) record.output = request_.path.string();
  }
  if (request_.kind == OutputKind::recording) {
    check_recording();
  } else {
    for (FrameRecord& record : records_) check_file(record);
  }
}

/// Names are checked over the whole recording, since other shards and ranges share the folder.
void Outputs::name_files(const Recording& recording) {
  const auto file_of = [&](const Frame& frame) {
    return request_.path / output_name(recording.input_of(frame), frame.index, request_.extension);
  };
  const io::WriteOptions options = request_.options(records_.front());
  bool compared = !options.resume;
  for (const Frame& frame : recording.frames()) {
    const std::filesystem::path file = file_of(frame);
    refuse_input_as_output(file, recording.files());
    if (!files_.insert(file)) {
      const Frame& first = *std::ranges::find_if(recording.frames(), [&](const Frame& other) {
        std::error_code ignored;
        return file_of(other) == file || std::filesystem::equivalent(file_of(other), file, ignored);
      });
      throw InputError(recording.describe(first) + " and " + recording.describe(frame) +
                       " would both be written to " + file.string() +
                       ".\nRename one, or give them separate output folders.");
    }
    if (!compared && is_present(file)) {
      require_same_run(file, options);
      compared = true;
    }
  }
  for (FrameRecord& record : records_) record.output = file_of(record.frame).string();
}

void Outputs::check_file(FrameRecord& record) {
  const bool present = is_present(record.output);
  // A folder may not have been made yet.
  if (!present && request_.kind == OutputKind::folder) return;
  const io::WriteOptions options = request_.options(record);
  if (present && options.resume) {
    require_same_input(record, require_same_run(record.output, options));
    record.status = FrameStatus::skipped;
  } else if (!options.overwrite && request_.kind == OutputKind::folder) {
    throw InputError(record.output + ": it exists. Use --resume to do only what is missing, or " +
                     "--overwrite to replace it.");
  } else {
    io::check_writable(record.output, options.overwrite);
  }
}

void Outputs::check_recording() {
  FrameRecord& opening = records_.front();
  opening.input_hash = hash_if_readable(opening.frame);
  const io::WriteOptions options = recording_options();
  if (!options.resume) {
    io::check_writable(request_.path, options.overwrite);
    return;
  }
  if (is_present(request_.path)) {
    const io::Provenance earlier = require_same_run(request_.path, options);
    if (std::ranges::count(earlier.missing, 0, &io::Slot::frame) == 0) {
      require_same_input(opening, earlier);
    }
  }
  const std::vector<bool> finished =
      io::finished_volumes(request_.path, request_.dimensions, options);
  auto next = finished.begin();
  for (FrameRecord& record : records_) {
    const auto first = std::exchange(next, next + request_.dimensions.channels);
    if (std::find(first, next, false) == next) record.status = FrameStatus::skipped;
  }
  warn_of_newer_input();
}

std::string Outputs::hash_if_readable(const Frame& frame) {
  try {
    return reader_.hash(frame);
  } catch (const InputError&) {
    return {};  // It is reported if the frame is still to be done.
  }
}

void Outputs::require_same_input(const FrameRecord& record, const io::Provenance& earlier) {
  const std::string before = request_.input_hash(earlier.parameters);
  const std::string now = hash_if_readable(record.frame);
  if (before.empty() || now.empty() || before == now) return;
  throw InputError("cannot resume " + record.output + ": it was made from other data than " +
                   inputs_->describe(record.frame) +
                   " holds.\nWrite somewhere else, or delete that output to have it done again.");
}

/// A recording has no hash for each frame. A date proves no change, so this only warns.
void Outputs::warn_of_newer_input() const {
  // A file that is missing gets the earliest time there is.
  const auto modified = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::last_write_time(file, ignored);
  };
  const auto written =
      std::max(modified(request_.path), modified(io::Journal::path_for(request_.path)));
  for (const FrameRecord& record : records_) {
    const std::string& input = inputs_->input_of(record.frame).name;
    if (record.status != FrameStatus::skipped || modified(io::split_input(input).file) <= written) {
      continue;
    }
    request_.warn(input + " is newer than its volume in " + record.output +
                  ", which is kept. If its data changed, use --overwrite in place of --resume.");
    return;
  }
}

io::Provenance Outputs::require_same_run(const std::filesystem::path& file,
                                         const io::WriteOptions& options) const {
  const std::string advice = "\nWrite somewhere else, or use --overwrite in place of --resume.";
  std::optional<io::Provenance> earlier;
  try {
    earlier = io::read_provenance(file);
  } catch (const InputError& error) {
    throw InputError(std::string("cannot resume: ") + error.what() +
                     "\nDelete that file to have it done again.");
  }
  if (earlier && earlier->fingerprint == options.fingerprint) return *earlier;
  const std::string change =
      earlier ? request_.explain_change(earlier->parameters) : "rldecon did not write it";
  throw InputError("cannot resume " + file.string() + ": " + change + "." + advice);
}

io::WriteOptions Outputs::recording_options() const {
  io::WriteOptions options = request_.options(records_.front());
  options.recording = true;
  return options;
}

void Outputs::prepare() {
  if (request_.kind == OutputKind::recording) {
    recording_ =
        std::make_shared<io::VolumeWriter>(request_.path, request_.dimensions, recording_options());
    return;
  }
  if (request_.kind == OutputKind::folder) {
    std::error_code failure;
    std::filesystem::create_directories(request_.path, failure);
    if (failure == std::errc::file_exists) {
      throw InputError(request_.path.string() + ": a file has this folder's name. Choose another.");
    }
    if (failure) io::throw_write_error(request_.path.string(), failure.value());
  }
  const auto first = std::ranges::find(records_, FrameStatus::pending, &FrameRecord::status);
  if (first != records_.end()) io::check_writable(first->output, true);
}

FrameOutput Outputs::open(const FrameRecord& record, Shape volume) const {
  if (recording_) return {recording_, record.position - records_.front().position, false};
  io::WriteOptions options = request_.options(record);
  options.resume = false;
  const io::Dimensions dimensions{1, request_.dimensions.channels, volume};
  return {std::make_shared<io::VolumeWriter>(record.output, dimensions, options), 0, true};
}

void Outputs::publish() {
  const auto is_finished = [](const FrameRecord& record) {
    return record.status == FrameStatus::done || record.status == FrameStatus::skipped;
  };
  if (recording_ && std::ranges::any_of(records_, is_finished)) recording_->publish();
}

}  // namespace rldecon::job
