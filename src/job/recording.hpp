#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/base/monitor.hpp"
#include "src/options/job.hpp"
#include "src/output/file_set.hpp"

namespace rldecon::job {

/// A file, one of the job's arrays, or a folder of planes but for the job's other files and earlier
/// results. Throws InputError.
std::shared_ptr<io::Dataset> open_input(const std::string& name, const Job& job, Monitor& monitor);

/// What a reader may read ahead: an eighth of the job's memory.
io::ReadLimits read_ahead_of(const Job& job);
/// The same for a PSF or a side image, of which there may be several.
inline io::ReadLimits side_read_ahead_of(const Job& job) { return read_ahead_of(job).shared_by(4); }

/// One file, or one dataset in a file.
struct Input {
  std::string name;
  io::Dimensions dimensions;
  io::VoxelSize voxel_size;
  std::optional<double> frame_interval;
  /// One for each channel that is kept.
  std::vector<io::Channel> channels;
  io::Position position;
  /// For a z-stack from a folder, the files of its planes in order.
  std::vector<std::filesystem::path> planes;
  /// What tells its outputs from those of the first position or scene of its file.
  std::string suffix;
  /// Of its files, when it was first opened.
  std::uint64_t stamp = 0;
  /// Why it cannot be used, or empty. Its frames fail.
  std::string problem;
  /// If not, it is taken for one frame.
  bool is_counted = false;
};

/// A 2D frame or, for the volume model, a z-stack, with all its channels.
struct Frame {
  /// Counted from 0 through all inputs.
  Index number = 0;
  std::size_t input = 0;
  /// Counted from 0 within the input.
  Index index = 0;
};

struct RecordingRequest {
  /// Files and folders.
  std::vector<std::string> names;
  /// What the names of a folder's files must match, or empty.
  std::string pattern;
  Arrays arrays;
  io::Reading reading = io::Reading::frames;
  io::Selection selection;
  /// How many channels each input must have once `selection` is applied, or 0 for any.
  Index channels = 1;
  /// Whether a folder of single planes is one z-stack.
  bool stack_planes = false;
  /// The PSF, the mask and so on, which are not frames if a folder holds them.
  output::FileSet other_inputs;
  io::ReadLimits read_ahead;
  /// Whether every position or scene of a file is an input, and not only the first.
  bool every_image = false;
  /// As Job::only_inputs.
  std::set<std::string> only;
};

/// For all of a job's images, with any number of channels.
RecordingRequest recording_request(const Job& job, io::Reading reading,
                                   const output::FileSet& others);

/// "channel 1 'DAPI'".
std::string describe_channel(const io::Channel& channel, Index number);

/// The frames of any number of inputs. Only headers are read, and no file is kept open.
class Recording {
 public:
  /// Throws InputError if no input can be used, or the frames cannot be counted.
  Recording(RecordingRequest request, Monitor& monitor);

  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }
  [[nodiscard]] const Input& input_of(const Frame& frame) const { return inputs_[frame.input]; }
  /// The files that the frames are read from.
  [[nodiscard]] const output::FileSet& files() const { return files_; }
  /// The most that the reader of any one input holds.
  [[nodiscard]] std::size_t reader_bytes() const { return reader_bytes_; }
  /// How many threads should read neighbouring frames.
  [[nodiscard]] int useful_readers() const {
    return suits_one_reader_ ? 1 : request_.read_ahead.useful_threads();
  }
  /// "f7.tif", or "movie.tif, frame 7".
  [[nodiscard]] std::string describe(const Frame& frame) const;

  /// The first input of the shape that most of `frames` have. Throws InputError if none is usable.
  [[nodiscard]] const Input& usual_input(const std::vector<Frame>& frames) const;
  /// Gives inputs of any other shape a problem.
  void require_shape(Shape shape);
  /// Gives each input the problem that is found with it, unless that is empty.
  void require_of_each(const std::function<std::string(const Input&)>& problem_of);

  /// Throws InputError if the input has a problem, or has changed shape since it was first opened.
  [[nodiscard]] io::Hyperstack open(const Frame& frame) const;
  [[nodiscard]] std::shared_ptr<io::Dataset> open_dataset(const Input& input) const;

 private:
  void add_folder(const std::string& folder, Monitor& monitor);
  void add_input(Input input, Monitor& monitor);
  void add_images(const std::string& file, Monitor& monitor);
  const std::vector<std::string>& images_in(const std::string& file);
  void require_countable(const Input& usual) const;
  void warn_of_lone_planes(Monitor& monitor) const;
  void tell_once(const io::DatasetInfo& info, Monitor& monitor);

  RecordingRequest request_;
  std::vector<Input> inputs_;
  std::vector<Frame> frames_;
  output::FileSet files_;
  std::size_t reader_bytes_ = 0;
  bool suits_one_reader_ = false;
  /// The files of the series met so far that span several.
  output::FileSet series_parts_;
  std::set<std::string> notes_told_;
  /// By file, as DatasetInfo::images.
  std::map<std::string, std::vector<std::string>> images_;
};

/// Reads frames, keeping the last input open. One for each thread.
class FrameReader {
 public:
  explicit FrameReader(const Recording& recording) : recording_(&recording) {}

  /// Fills `box` with a channel's samples from `corner` on. Throws InputError.
  void read(const Frame& frame, Index channel, Point corner, MutableStackView box);

 private:
  const io::Hyperstack& stack_of(const Frame& frame);
  /// What was read counts only if this passes afterwards.
  void require_unchanged(const Frame& frame) const;

  const Recording* recording_;
  std::size_t input_ = 0;
  std::optional<io::Hyperstack> open_;
};

}  // namespace rldecon::job
