#include "src/job/choosing/samples.hpp"

#include <algorithm>
#include <cmath>

#include "src/measure/dark_level.hpp"
#include "src/measure/margins.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/camera.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/kernel_loading.hpp"
#include "src/solver/kernel_part.hpp"

namespace rldecon::job {
namespace {

struct Brightness {
  Frame frame;
  double mean = 0;
  double floor = 0;
  /// Whether its pixels reach as far below their median as above, as noise alone does.
  bool is_even = false;
};

/// Nothing if no pixel is left. The brightest thousandth may be hot, and counts for less.
std::optional<Brightness> brightness_of(const Frame& frame, StackView plane) {
  constexpr std::size_t kSamples = 1 << 18;
  std::vector<float> pixels = measure::spread_sample(plane.samples(), kSamples);
  std::erase_if(pixels, [](float value) { return !std::isfinite(value); });
  if (pixels.empty()) return std::nullopt;
  const float top = measure::quantile(pixels, 0.999);
  for (float& pixel : pixels) pixel = std::min(pixel, top);
  const float median = measure::quantile(pixels, 0.5);
  const float below = median - measure::quantile(pixels, 0.001);
  return Brightness{frame, mean_of(pixels), median, top - median <= 1.5F * below};
}

/// A PSF that was cleaned elsewhere may have kept one. In a PSF of points, they hold most light.
bool peaks_at_hot_pixel(StackView psf) {
  const auto peak = std::ranges::max_element(psf.samples());
  const Point at = point_in(psf.shape, peak - psf.samples().begin());
  const auto despiked = [&](Index z) {
    Stack plane(StackView{psf.plane(z).data(), {1, psf.shape.height, psf.shape.width}});
    measure::remove_spikes(plane.mutable_view(), 0);
    return plane;
  };
  if (despiked(at.z).view()(0, at.y, at.x) > *peak / 4) return false;
  double light = 0;
  for (Index z = 0; z < psf.shape.depth; ++z) light += sum_of(despiked(z).view().samples());
  return light > 0.75 * sum_of(psf.samples());
}

}  // namespace

RankedFrames rank_frames(const Inputs& inputs, Monitor& monitor, Index channel) {
  constexpr Index kSampledFrames = 8;
  const auto shape_of = [&](const Frame& frame) {
    return inputs.recording.input_of(frame).dimensions.volume;
  };
  const Shape usual = inputs.usual.dimensions.volume;
  std::vector<Frame> frames = inputs.recording.frames();
  std::erase_if(frames, [&](const Frame& frame) {
    return !inputs.recording.input_of(frame).problem.empty() ||
           (shape_of(frame) != usual && !inputs.spec.images.empty());
  });
  const std::vector<Index> spread = spread_over(std::ssize(frames), kSampledFrames);
  std::set<Index> picked(spread.begin(), spread.end());
  // A shutter is closed at either end, and the usual shape must be among them.
  picked.insert(
      {0, std::ssize(frames) - 1, std::ranges::find(frames, usual, shape_of) - frames.begin()});

  RankedFrames ranked;
  FrameReader reader(inputs.recording);
  std::vector<Brightness> seen;
  std::string first_error;
  for (const Index i : picked) {
    monitor.poll();
    const Shape shape = shape_of(frames[i]);
    Stack plane({1, shape.height, shape.width});
    try {
      // A deskewed stack's middle plane may be the only whole one, so it comes last.
      bool has_zero_plane = false;
      bool has_offset = false;
      for (const Index z : shape.depth > 1 ? std::vector{Index{0}, shape.depth - 1, shape.depth / 2}
                                           : std::vector{Index{0}}) {
        reader.read(frames[i], channel, {z, 0, 0}, plane.mutable_view());
        inputs.spec.check_planes(plane, channel, z,
                                 inputs.recording.describe(frames[i]) + ": the frame");
        has_zero_plane |= std::ranges::count(plane.view().samples(), 0.0F) == shape.plane_size();
        has_offset |= shape.depth > 1 && measure::lies_far_above_zero(plane);
        if (!measure::has_empty_margins(plane)) continue;
        ranked.have_empty_margins = true;
        measure::mask_zeros(plane.mutable_view());
      }
      ranked.have_empty_margins |= has_zero_plane && has_offset;
      if (const auto brightness = brightness_of(frames[i], plane)) seen.push_back(*brightness);
    } catch (const InputError& error) {
      // A bad frame fails alone, when its turn comes.
      if (first_error.empty()) first_error = error.what();
    }
  }
  const auto is_usual = [&](const Brightness& one) { return shape_of(one.frame) == usual; };
  const auto drop_unless_last = [&](const auto& is_dropped) {
    if (std::ranges::any_of(seen,
                            [&](const auto& one) { return is_usual(one) && !is_dropped(one); }))
      std::erase_if(seen, is_dropped);
  };
  if (std::ranges::none_of(seen, is_usual))
    throw InputError(first_error.empty() ? inputs.usual.name + ": no pixel is left to fit"
                                         : first_error);
  // A dropped frame is often saved as zeros.
  drop_unless_last([](const Brightness& one) { return one.mean == 0; });
  std::ranges::stable_sort(seen, {}, &Brightness::mean);
  for (const Brightness& one : std::span(seen).subspan((seen.size() - 1) / 3))
    ranked.from_dim.push_back(one.frame);
  const Brightness darkest = seen.front();
  const double floor = std::ranges::min(seen, {}, &Brightness::floor).floor;
  constexpr double kBlankShare = 0.03;
  const double least = floor + kBlankShare * (seen.back().mean - floor);
  // Whether a z-stack is blank does not show on one plane.
  if (usual.depth == 1)
    drop_unless_last([&](const Brightness& one) { return one.is_even && one.mean < least; });
  if (seen.front().mean > darkest.mean && is_usual(darkest)) ranked.blank = darkest.frame;
  for (const Brightness& one : seen) {
    if (is_usual(one)) ranked.usual.push_back(one.frame);
  }
  return ranked;
}

FrameSample::FrameSample(const Inputs& inputs, Monitor& monitor, Index channel,
                         const std::vector<Frame>& frames)
    : inputs_(&inputs),
      monitor_(&monitor),
      channel_(channel),
      shape_(inputs.recording.input_of(frames.front()).dimensions.volume),
      typical_(frames[2 * frames.size() / 3]),
      reader_(std::make_unique<FrameReader>(inputs.recording)) {
  if (shape_.depth > 1) return;
  mean_ = Stack(shape_);
  highest_ = Stack(shape_);
  const std::span<float> means = mean_.mutable_view().samples();
  const std::span<float> tops = highest_.mutable_view().samples();
  std::vector<float> counts(means.size());
  for (const Frame& frame : frames) {
    monitor.poll();
    Stack plane(shape_);
    reader_->read(frame, channel, {}, plane.mutable_view());
    mask_margins(plane.mutable_view());
    const float* pixels = plane.view().data;
    for (std::size_t i = 0; i < means.size(); ++i) {
      if (std::isnan(pixels[i])) continue;
      means[i] += (pixels[i] - means[i]) / ++counts[i];
      tops[i] = std::max(tops[i], pixels[i]);
    }
    if (frame.number == typical_.number) typical_pixels_ = std::move(plane);
  }
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) means[i] = tops[i] = NAN;
  }
}

void FrameSample::mask_margins(MutableStackView plane) const {
  if (inputs_->spec.options.ignore_zeros || measure::has_empty_margins(plane))
    measure::mask_zeros(plane);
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

void FrameSample::correct(MutableStackView pixels, Point corner) const {
  mask(pixels, corner);
  const SideImage* image = inputs_->spec.image("offset");
  if (image == nullptr) return;
  const Stack amounts = image->read(channel_, {corner, pixels.shape});
  for (Index i = 0; i < pixels.shape.size(); ++i) {
    pixels.data[i] -= amounts.view().data[i % amounts.shape().size()];
  }
}

PlaneSource FrameSample::source(const Stack& held, bool less_offset) const {
  const auto read_plane = [this, &held, less_offset](Index z, std::span<float> samples) {
    monitor_->poll();
    const MutableStackView plane{samples.data(), {1, shape_.height, shape_.width}};
    if (shape_.depth == 1) {
      std::ranges::copy(held.view().samples(), plane.data);
    } else {
      reader_->read(typical_, channel_, {z, 0, 0}, plane);
      mask_margins(plane);
    }
    less_offset ? correct(plane, {z, 0, 0}) : mask(plane, {z, 0, 0});
  };
  return {shape_, read_plane};
}

Point visit_kernels(const Psf& psf, int threads, Index most,
                    const std::function<void(StackView)>& visit) {
  if (psf.spectrum) {
    for (const Index k : spread_over(psf.spectrum->kernel_count(), most))
      visit(kernel_of(*psf.spectrum, k, threads));
    return psf.spectrum->origin;
  }
  PsfKernels kernels(psf.planes, whole_kernel(psf.shape, psf.options),
                     {.psf = psf.options, .threads = threads});
  for (const Index k : spread_over(kernels.count(), most)) visit(kernels.read(k).samples);
  return kernels.origin();
}

PsfSample sample_psf(const Psf& psf, Shape frame, const Options& options) {
  // Enough to span the parallax of a binned frame.
  constexpr Index kMostDepths = 9;
  const Shape kernel = kernel_shape(psf.shape, psf.options);
  const Index count = kernel_count(psf.shape, psf.options);
  PsfSample sample;
  for (const Index k : spread_over(count, kMostDepths))
    sample.depths.push_back(count > 1 ? 2 * measure::real(k) / measure::real(count - 1) - 1 : 0);
  sample.planes = Stack({std::ssize(sample.depths) * kernel.depth, kernel.height, kernel.width});
  float* next = sample.planes.mutable_view().data;
  sample.origin = visit_kernels(psf, options.threads, kMostDepths, [&](StackView planes) {
    next = std::ranges::copy(planes.samples(), next).out;
  });
  if (std::ranges::none_of(sample.planes.view().samples(), [](float value) { return value > 0; }))
    throw InputError(psf.name + ": the PSF holds no light");

  sample.sharpness = measure::sharpness_of(sample.planes);
  if (!psf.spectrum && has_cameras_pixels(psf.shape, frame, {.psf = psf.options}))
    sample.stuck_pixels = measure::find_stuck_pixels(sample.planes, sample.sharpness);
  if (psf.options.background.index() != 0 || peaks_at_hot_pixel(sample.planes))
    measure::remove_spikes(sample.planes.mutable_view(), 0);
  if (psf.options.model == Model::light_field)
    sample.lenslets = measure::find_lenslets(sample.planes, sample.origin, sample.depths);
  sample.is_spread = sample.lenslets || !measure::form_of(planes_of(sample.planes)).has_one_spot;
  if (kernel.depth > 1) {
    // A quarter of the way along, a confocal or light-sheet PSF has next to none.
    const auto light = [&](Index z) { return sum_of(sample.planes.view().plane(z)); };
    sample.is_widefield = light(kernel.depth / 4) + light(kernel.depth - 1 - kernel.depth / 4) >
                          light(kernel.depth / 2);
  }
  // A sharp spot on the optical axis stays put too.
  std::erase_if(sample.stuck_pixels, [&](Point at) {
    const measure::Position place{measure::real(at.y - sample.origin.y),
                                  measure::real(at.x - sample.origin.x)};
    const auto is_its_spot = [&](const measure::Lenslet& view) {
      return (view.spot - place).length() + view.shift.length() < 1.5;
    };
    return sample.lenslets ? std::ranges::any_of(sample.lenslets->views, is_its_spot)
                           : !sample.is_spread && !sample.sharpness.is_wider_than_a_pixel();
  });
  return sample;
}

}  // namespace rldecon::job
