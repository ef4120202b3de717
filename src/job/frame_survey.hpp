#pragma once

#include "src/job/inputs.hpp"

namespace rldecon::job {

/// What reading a frame through tells of it.
struct FrameFacts {
  /// Among the selected frames.
  Index position = 0;
  io::FrameHash hash = 0;
  /// Whether it is sure to fail, and so may be mended later.
  bool is_bad = true;
  /// Of its finite pixels.
  float peak = 0;
  double light = 0;
};

/// Reads each frame that it is asked about once.
class FrameSurvey {
 public:
  FrameSurvey(const Inputs& inputs, Monitor& monitor) : inputs_(inputs), monitor_(monitor) {}

  /// 0 if it cannot be read.
  io::FrameHash hash(Index number);
  /// How many frames can be read in a moment.
  [[nodiscard]] Index sample_size() const;
  /// That many of the selected frames, evenly spread.
  const std::vector<FrameFacts>& sample();
  /// Frees the reader's buffers, which no schedule counts.
  void close() { reader_.reset(); }

 private:
  FrameFacts read(Index number, bool measures);

  const Inputs& inputs_;
  Monitor& monitor_;
  std::optional<FrameReader> reader_;
  std::map<Index, io::FrameHash> hashes_;
  std::vector<FrameFacts> sample_;
};

}  // namespace rldecon::job
