#pragma once

#include <cmath>
#include <memory>

#include "src/job/inputs.hpp"

// The little of a job's data that its choices are made from.
namespace rldecon::job {

/// One channel of a few frames, spread over the whole recording whichever of them the job is to do.
/// Its sources are NaN where the job leaves pixels out, as the job stands when they are read.
class FrameSample {
 public:
  /// Throws InputError if none of those frames can be used.
  FrameSample(const Inputs& inputs, Monitor& monitor, Index channel, Index most_frames);

  /// `box` of the typical frame, which is brighter than most, as the camera wrote it.
  [[nodiscard]] Stack read(const Box& box) const;
  /// Until this is called, saturated pixels count.
  void mask_from(float saturation) { saturation_ = saturation; }
  /// Takes the job's offset image off `pixels`, which begin at `corner`, and masks them.
  void correct(MutableStackView pixels, Point corner) const;

  /// That frame and the mean of all, corrected. Z-stacks are too large to average, so the typical
  /// one stands for all.
  [[nodiscard]] PlaneSource typical() const { return source(typical_pixels_, {"offset"}); }
  [[nodiscard]] PlaneSource mean() const { return source(mean_, {"offset"}); }
  /// The mean less the job's background image too.
  [[nodiscard]] PlaneSource mean_above_background() const {
    return source(mean_, {"offset", "background"});
  }
  /// Each pixel's highest count, masked but otherwise as the camera wrote it.
  [[nodiscard]] PlaneSource highest() const { return source(highest_, {}); }

 private:
  /// `counts` has the number of frames in each pixel's mean.
  void add_to_sample(std::span<const float> pixels, std::vector<float>& counts);
  void mask(MutableStackView pixels, Point corner) const;
  void subtract(const std::string& option, MutableStackView pixels, Point corner) const;
  /// The planes of `held`, or of the typical z-stack, masked and less the images of these options.
  [[nodiscard]] PlaneSource source(const Stack& held,
                                   const std::vector<std::string>& subtracted) const;

  const Inputs* inputs_;
  Monitor* monitor_;
  Index channel_;
  Shape shape_;
  float saturation_ = INFINITY;
  Frame typical_;
  std::unique_ptr<FrameReader> reader_;
  /// Empty for a z-stack.
  Stack typical_pixels_;
  Stack mean_;
  Stack highest_;
};

struct PsfSample {
  /// Cleaned: a few depths of a light field's, or the whole of a 3D one.
  Stack planes;
  Point origin;
};

/// Throws InputError.
PsfSample sample_psf(const Psf& psf, Shape frame, const Options& options);

}  // namespace rldecon::job
