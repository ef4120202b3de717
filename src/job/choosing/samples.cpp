#include "src/job/choosing/samples.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/measure/bad_pixels.hpp"
#include "src/measure/planes.hpp"
#include "src/job/choosing/psf_sample.hpp"

namespace rldecon::job {

FrameSample::FrameSample(const Inputs& inputs, Monitor& monitor, Index channel, Index most_frames)
    : inputs_(&inputs),
      monitor_(&monitor),
      channel_(channel),
      shape_(inputs.usual.dimensions.volume),
      reader_(std::make_unique<FrameReader>(inputs.recording)) {
  std::vector<Frame> frames = inputs.recording.frames();
  std::erase_if(frames, [&](const Frame& frame) {
    const Input& input = inputs.recording.input_of(frame);
    return !input.problem.empty() || input.dimensions.volume != shape_;
  });
  const Box middle{{shape_.depth / 2, 0, 0}, {1, shape_.height, shape_.width}};
  if (shape_.depth == 1) {
    mean_ = Stack(shape_);
    highest_ = Stack(shape_);
  }
  std::vector<float> counts;
  std::vector<std::pair<double, Frame>> ranked;
  std::string first_error;
  for (const Index i : spread_over(std::ssize(frames), most_frames)) {
    monitor.poll();
    typical_ = frames[i];
    try {
      Stack plane = read(middle);
      inputs.spec.check_planes(plane, channel, middle.corner.z,
                               inputs.recording.describe(typical_) + ": the frame");
      if (measure::mask_filled_margins(plane.mutable_view()) &&
          inputs.spec.image("mask") == nullptr) {
        monitor.warn(
            "some pixels are exactly 0, far below the rest, as in the margins of a registered "
            "frame. "
            "They are left out of what is chosen, but only --mask leaves them out of the fit.");
      }
      const std::span<const float> pixels = plane.view().samples();
      const auto add_finite = [](double sum, float v) { return std::isfinite(v) ? sum + v : sum; };
      ranked.emplace_back(std::accumulate(pixels.begin(), pixels.end(), 0.0, add_finite), typical_);
      if (shape_.depth == 1) add_to_sample(pixels, counts);
    } catch (const InputError& error) {
      // A bad frame fails alone, when its turn comes.
      if (first_error.empty()) first_error = error.what();
    }
  }
  if (ranked.empty()) throw InputError(first_error);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) mean_.mutable_view().data[i] = highest_.mutable_view().data[i] = NAN;
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Frame>::first);
  typical_ = ranked[2 * ranked.size() / 3].second;
  if (shape_.depth > 1) return;
  typical_pixels_ = read(middle);
  measure::mask_filled_margins(typical_pixels_.mutable_view());
}

void FrameSample::add_to_sample(std::span<const float> pixels, std::vector<float>& counts) {
  // A dropped frame is often saved as zeros, which would lower the offset.
  if (std::ranges::all_of(pixels, [](float value) { return value == 0; })) return;
  counts.resize(pixels.size());
  const std::span<float> means = mean_.mutable_view().samples();
  const std::span<float> tops = highest_.mutable_view().samples();
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (std::isnan(pixels[i])) continue;
    means[i] += (pixels[i] - means[i]) / ++counts[i];
    tops[i] = std::max(tops[i], pixels[i]);
  }
}

Stack FrameSample::read(const Box& box) const {
  Stack pixels(box.shape);
  reader_->read(typical_, channel_, box.corner, pixels.mutable_view());
  return pixels;
}

void FrameSample::mask(MutableStackView pixels, Point corner) const {
  const Options& options = inputs_->spec.options;
  const Shape& shape = pixels.shape;
  for (float& value : pixels.samples()) value = std::abs(value) < saturation_ ? value : NAN;
  if (const SideImage* image = inputs_->spec.image("mask")) {
    const Stack kept = image->read(channel_, {corner, shape});
    for (Index i = 0; i < shape.size(); ++i) {
      if (kept.view().data[i % kept.shape().size()] == 0) pixels.data[i] = NAN;
    }
  }
  for (const Point& hot : hot_pixels_in(options.camera, {corner, shape}, shape_)) {
    for (Index z = 0; z < shape.depth; ++z) pixels(z, hot.y, hot.x) = NAN;
  }
}

void FrameSample::subtract(const std::string& option, MutableStackView pixels, Point corner) const {
  const SideImage* image = inputs_->spec.image(option);
  if (image == nullptr) return;
  const Stack amounts = image->read(channel_, {corner, pixels.shape});
  for (Index i = 0; i < pixels.shape.size(); ++i) {
    pixels.data[i] -= amounts.view().data[i % amounts.shape().size()];
  }
}

void FrameSample::correct(MutableStackView pixels, Point corner) const {
  mask(pixels, corner);
  subtract("offset", pixels, corner);
}

PlaneSource FrameSample::source(const Stack& held,
                                const std::vector<std::string>& subtracted) const {
  const auto read_plane = [this, &held, subtracted](Index z, std::span<float> samples) {
    monitor_->poll();
    const MutableStackView plane{samples.data(), {1, shape_.height, shape_.width}};
    if (shape_.depth == 1) {
      std::ranges::copy(held.view().samples(), plane.data);
    } else {
      reader_->read(typical_, channel_, {z, 0, 0}, plane);
      measure::mask_filled_margins(plane);
    }
    mask(plane, {z, 0, 0});
    for (const std::string& option : subtracted) subtract(option, plane, {z, 0, 0});
  };
  return {shape_, read_plane};
}

PsfSample sample_psf(const Psf& psf, Shape frame, const Options& options) {
  // Enough to span the parallax of a binned frame.
  constexpr Index kMostDepths = 5;
  const Shape kernel = kernel_shape(psf.shape, psf.options);
  const Index count = std::min(kernel_count(psf.shape, psf.options), kMostDepths);
  PsfSample sample{Stack({count * kernel.depth, kernel.height, kernel.width})};
  float* next = sample.planes.mutable_view().data;
  sample.origin = measure::visit_kernels(
      without_hot_pixels(psf.planes, frame, options), psf.spectrum,
      {.psf = psf.options, .threads = options.threads}, count,
      [&](StackView planes) { next = std::ranges::copy(planes.samples(), next).out; });
  if (std::ranges::none_of(sample.planes.view().samples(), [](float value) { return value > 0; })) {
    throw InputError(psf.name + ": the PSF holds no light");
  }
  return sample;
}

}  // namespace rldecon::job
