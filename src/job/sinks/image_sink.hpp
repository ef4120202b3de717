#pragma once

#include <filesystem>

#include "src/job/record.hpp"

namespace rldecon::job {

/// A sink that writes an image or a volume for each frame: to a file of its own, or to one
/// recording along a T axis.
class ImageSink : public Sink {
 public:
  [[nodiscard]] bool has(const FrameRecord& record) const override { return finished_[record.row]; }
  void prepare() override;
  void publish() override;

 protected:
  ImageSink(Batch& batch, std::filesystem::path path, OutputRecord record);

  /// One of these two comes first, and finds the frames that an earlier run finished.
  void plan_files(Batch& batch);
  void plan_recording(Batch& batch, Shape shape, const io::WriteOptions& options);

  /// Where a frame goes. Dropped unpublished, a file of its own leaves nothing behind.
  [[nodiscard]] std::shared_ptr<io::VolumeWriter> open(const FrameRecord& record,
                                                       Shape shape) const;
  /// Returns how many samples were clipped.
  Index write(io::VolumeWriter& writer, const FrameRecord& record, Index channel, Point corner,
              StackView box) const;
  [[nodiscard]] bool is_recording() const { return recording_options_.has_value(); }
  [[nodiscard]] Json describe_as(const char* name) const;

  const Batch& batch_;
  std::filesystem::path path_;
  OutputRecord record_;
  io::Dimensions dimensions_;

 private:
  void name_files(Batch& batch);
  [[nodiscard]] Index frame_in_file(const FrameRecord& record) const;
  [[nodiscard]] std::filesystem::path overwrite_marker() const;

  /// Whether this run is, or resumes, an --overwrite of files that a folder holds.
  bool replaces_files_ = false;
  std::vector<bool> finished_;
  std::optional<io::WriteOptions> recording_options_;
  std::shared_ptr<io::VolumeWriter> recording_;
};

bool is_present(const std::filesystem::path& file);

/// One file for all frames has the hashes of only some. A date proves no change, so this only
/// warns.
void warn_of_newer_input(const Batch& batch, const Sink& sink, const std::filesystem::path& output,
                         const std::filesystem::path& unfinished);

/// A sink's entry in the report: {name: {file, shape}}.
Json describe_output(const char* name, const std::filesystem::path& file,
                     const std::vector<Index>& shape);

}  // namespace rldecon::job
