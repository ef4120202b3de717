#pragma once

#include "src/output/output.hpp"

// The outputs that have an image or a volume for each frame and channel.
namespace rldecon::output {

class ImageOutput : public Output {
 public:
  using Output::Output;

  /// Comes before a frame's boxes. Only a file of its own heeds the shape and the frame's record.
  virtual void start(Index /*row*/, Shape /*volume*/,
                     const std::function<void(io::WriteOptions&)>& /*describe*/) {}
  /// Returns how many samples uint16 clipped.
  virtual Index write(Index row, Index channel, Point corner, StackView box) = 0;
};

/// One file or store for all frames, along a T axis. Unless it is `resumable`, an interrupt leaves
/// nothing of it.
std::unique_ptr<ImageOutput> recording_file(Wanted wanted, Index channels, Shape shape,
                                            bool resumable, Monitor& monitor);

/// Where a frame's volume goes, and the name of its input as a record has it.
struct FrameFile {
  std::string path;
  std::string image;
};

/// What a folder of volumes must know beyond its frames' files.
struct Folder {
  /// The hash of the list of the run's own frames.
  std::string own_selection;
  /// Whether an earlier run's volume that is not replaced must stay all the same.
  std::function<bool(const std::filesystem::path&)> is_spared;
};

/// A file for each frame: in a folder, with `files` for every frame of the recording, or else one
/// under the wanted name.
std::unique_ptr<ImageOutput> frame_files(Wanted wanted, Index channels,
                                         std::map<Index, FrameFile> files,
                                         std::optional<Folder> folder, Monitor& monitor);

}  // namespace rldecon::output
