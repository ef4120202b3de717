#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "src/io/volume_writer.hpp"
#include "src/job/frame_record.hpp"

namespace rldecon::job {

enum class OutputKind {
  /// One frame in one file.
  file,
  /// A file for each frame.
  folder,
  /// Many frames in one file, along a T axis.
  recording,
};

struct OutputRequest {
  OutputKind kind = OutputKind::file;
  std::filesystem::path path;
  /// For the files of a folder. Empty keeps each input's.
  std::string extension;
  /// The size of a frame's result. Only a folder's files may differ from it.
  io::Dimensions dimensions;
  /// How to write the file that holds this frame, or a recording that begins with it.
  std::function<io::WriteOptions(const FrameRecord&)> options;
  /// Says how this run differs from the one that recorded these parameters.
  std::function<std::string(const std::string& parameters)> explain_change;
  /// The hash of the frame that an output with these parameters holds or begins with, or nothing.
  std::function<std::string(const std::string& parameters)> input_hash;
  Tell warn;
};

/// Where one frame's channels go. Dropped unfinished, it leaves nothing that looks finished.
class FrameOutput {
 public:
  FrameOutput(std::shared_ptr<io::VolumeWriter> writer, Index frame, bool own_file)
      : writer_(std::move(writer)), frame_(frame), own_file_(own_file) {}

  /// Returns how many samples were clipped.
  Index write(Index channel, Point corner, StackView box);
  void finish();

 private:
  std::shared_ptr<io::VolumeWriter> writer_;
  Index frame_;
  bool own_file_;
};

/// The files that a run writes.
class Outputs {
 public:
  /// Names each record's output, and marks those that an earlier run finished as skipped. Changes
  /// nothing on disk. Throws InputError if two frames would share a name, or an output is an input,
  /// exists and may not be replaced, or is to be resumed with other parameters or other samples.
  Outputs(OutputRequest request, const Recording& recording, std::span<FrameRecord> records);

  [[nodiscard]] const FileSet& files() const { return files_; }

  /// Makes the folder or opens the recording. Throws InputError if it cannot be written.
  void prepare();
  /// Any thread may call this.
  [[nodiscard]] FrameOutput open(const FrameRecord& record, Shape volume) const;
  /// Gives a recording its name, if any frame of it is finished.
  void publish();

 private:
  void name_files(const Recording& recording);
  void check_file(FrameRecord& record);
  void check_recording();
  io::Provenance require_same_run(const std::filesystem::path& file,
                                  const io::WriteOptions& options) const;
  void require_same_input(const FrameRecord& record, const io::Provenance& earlier);
  [[nodiscard]] std::string hash_if_readable(const Frame& frame);
  void warn_of_newer_input() const;
  [[nodiscard]] io::WriteOptions recording_options() const;

  OutputRequest request_;
  const Recording* inputs_;
  FrameReader reader_;
  std::span<FrameRecord> records_;
  FileSet files_;
  std::shared_ptr<io::VolumeWriter> recording_;
};

/// Throws InputError if `output` is one of `inputs`.
void refuse_input_as_output(const std::filesystem::path& output, const FileSet& inputs);

}  // namespace rldecon::job
