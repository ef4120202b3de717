#pragma once

#include <cmath>
#include <memory>

#include "src/job/inputs.hpp"
#include "src/measure/hot_pixels.hpp"

// The little of a job's data that its choices are made from.
namespace rldecon::job {

/// A few frames, spread over the whole recording whichever of them the job is to do.
struct RankedFrames {
  /// Those of the usual shape that hold light, from the dimmest up.
  std::vector<Frame> usual;
  /// Of any shape, from one that is dimmer than most upward.
  std::vector<Frame> from_dim;
  /// One with next to no light beside the others, as when the shutter is closed.
  std::optional<Frame> blank;
  bool have_empty_margins = false;
};

/// By one channel's light. Throws InputError if none of them can be used.
RankedFrames rank_frames(const Inputs& inputs, Monitor& monitor, Index channel);

/// One channel of some frames. Its sources are NaN where the job leaves pixels out, as the job
/// stands when they are read.
class FrameSample {
 public:
  /// `frames` have one shape, and go from the dimmest up.
  FrameSample(const Inputs& inputs, Monitor& monitor, Index channel,
              const std::vector<Frame>& frames);

  [[nodiscard]] Shape shape() const { return shape_; }
  /// `box` of the typical frame, which is brighter than most, as the camera wrote it.
  [[nodiscard]] Stack read(const Box& box) const;
  /// Until this is called, saturated pixels count.
  void mask_from(float saturation) { saturation_ = saturation; }
  /// Takes the job's offset image off `pixels`, which begin at `corner`, and masks them.
  void correct(MutableStackView pixels, Point corner) const;

  /// That frame and the mean of all, corrected. Z-stacks are too large to average, so the typical
  /// one stands for all.
  [[nodiscard]] PlaneSource typical() const { return source(typical_pixels_, true); }
  [[nodiscard]] PlaneSource mean() const { return source(mean_, true); }
  /// Each pixel's highest count, masked but otherwise as the camera wrote it.
  [[nodiscard]] PlaneSource highest() const { return source(highest_, false); }

 private:
  void mask_margins(MutableStackView plane) const;
  void mask(MutableStackView pixels, Point corner) const;
  /// The planes of `held`, or of the typical z-stack.
  [[nodiscard]] PlaneSource source(const Stack& held, bool less_offset) const;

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

/// Calls visit(kernel) for up to `most` kernels, spread over a PSF's depths and cleaned as its
/// options ask, and returns the PSF's origin. Throws InputError.
Point visit_kernels(const Psf& psf, int threads, Index most,
                    const std::function<void(StackView)>& visit);

struct PsfSample {
  /// Cleaned: a few depths of a light field's, or the whole of a 3D one.
  Stack planes;
  Point origin;
  /// For a light field, each plane's depth, as Lenslet::at takes it.
  std::vector<double> depths;
  std::optional<measure::Lenslets> lenslets;
  /// Whether a point's light makes a pattern, and not one spot.
  bool is_spread = false;
  /// Whether a 3D PSF keeps its light away from the focus.
  bool is_widefield = false;
  measure::Sharpness sharpness;
  /// The camera's hot pixels, if it took the PSF too.
  std::vector<Point> stuck_pixels;
};

/// Throws InputError.
PsfSample sample_psf(const Psf& psf, Shape frame, const Options& options);

}  // namespace rldecon::job
