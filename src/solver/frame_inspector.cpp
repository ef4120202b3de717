#include "src/solver/frame_inspector.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "src/base/box.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon {
namespace {

using kernels::kUnlitSamples;

/// To `digits` significant digits, in a form that a flag takes.
std::string rounded_text(double value, int digits) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value,
                                     std::chars_format::general, digits)
                           .ptr};
}

}  // namespace

FrameInspector::FrameInspector(ComputeDevice& device, const Geometry& geometry,
                               const Options& options)
    : device_(device),
      shape_(geometry.frame()),
      padded_(geometry.boundary == Boundary::pad && !has_support(options)),
      warn_(options.warn_of_frame),
      watches_range_(warn_ && options.psf.convention == Convention::centered),
      watches_offset_(warn_ && has_support(options) &&
                      !std::holds_alternative<Automatic>(options.background)) {}

void FrameInspector::choose_unlit(const float* lit, const std::vector<bool>& unmasked) {
  if (!watches_offset_) return;
  std::vector<float> image(shape_.size());
  device_.download(image.data(), lit, float_bytes(shape_.size()));
  const Index left_out = std::ranges::count(image, 0.0F);
  lit_pixels_ = shape_.size() - left_out;
  const Index unlit = left_out - std::count(unmasked.begin(), unmasked.end(), false);
  watches_offset_ = unlit >= kUnlitSamples && lit_pixels_ > 0;
  if (!watches_offset_) return;

  // Steps of the golden ratio spread evenly, and do not line up in a few columns.
  constexpr double kGoldenStep = 0.6180339887;
  std::vector<Index> pixels;
  for (Index i = 0, passed = 0; std::ssize(pixels) < kUnlitSamples; ++i) {
    if (image[i] != 0 || (!unmasked.empty() && !unmasked[i])) continue;
    const auto next = static_cast<double>(pixels.size());
    const double place = (next + std::fmod(next * kGoldenStep, 1.0)) / kUnlitSamples;
    if (static_cast<double>(++passed) > place * static_cast<double>(unlit)) pixels.push_back(i);
  }
  unlit_pixels_ = {device_, pixels};
}

void FrameInspector::measure_raw(const float* frame, kernels::ImageOrLevel background,
                                 kernels::FrameSigns* signs) {
  if (!watches_offset_) return;
  device_.map(kernels::SampleExcess{frame, background, unlit_pixels_.data(), signs->unlit},
              {1, kUnlitSamples});
}

void FrameInspector::measure_seen(const float* frame, kernels::FrameSigns* signs) {
  if (!watches_range_) return;
  const kernels::Extent extent = extent_of(shape_);
  const int width = extent.columns;
  // With padding, a voxel beyond a face explains a spike on it, and must be far brighter to do so.
  // That voxel's rounding noise spoils the others by 1% sooner, so the limit is eight times lower
  // for each such face.
  constexpr float kPaddedFaceWeight = 8;
  device_.reduce(kernels::Brightest{frame, width}, extent, &signs->brightest);
  device_.reduce(kernels::Spike{frame, &signs->brightest, shape_.depth, shape_.height, width,
                                padded_ ? kPaddedFaceWeight : 1},
                 extent, &signs->spike);
  device_.reduce(kernels::PositiveTerm{frame, width, false}, extent, &signs->positive);
  device_.reduce(kernels::PositiveTerm{frame, width, true}, extent, &signs->logarithms);
}

/// Pixels under the model's floor drop out of the fit. The skirts of a bead without noise lie there
/// too and are no loss, so the brightest pixels must also be spikes.
void FrameInspector::judge_range(const kernels::FrameSigns& signs) {
  if (!watches_range_ || signs.positive == 0) return;
  // A few huge pixels hardly move the geometric mean.
  const double typical = std::exp(signs.logarithms / signs.positive);
  const double highest_safe = typical / kernels::kModelFloor;
  if (signs.spike <= highest_safe) return;
  watches_range_ = false;
  // A round level at least ten times lower, which for whole counts is still above 16 bits.
  const double level =
      std::min(std::pow(10.0, std::floor(std::log10(highest_safe)) - 1), signs.brightest);
  warn_("the frame has a pixel of " + rounded_text(signs.brightest, 3) + " where most are near " +
        rounded_text(typical, 3) +
        ", so float32's rounding swamps them. Leave such pixels out with --saturation " +
        rounded_text(level, 10) + ", or with --mask.");
}

/// A volume without a support spreads an offset thinly. One with a support cannot, and piles it up
/// at its rim.
void FrameInspector::judge_offset(const kernels::FrameSigns& signs, double light) {
  if (!watches_offset_) return;
  // An offset harms once it is this share of the light to be explained. On simulated beads, a sixth
  // lowers the correlation with the truth by 0.02, a good quarter by 0.08, and a good half by 0.45.
  constexpr double kHarmfulShare = 0.25;
  auto samples = std::to_array(signs.unlit);
  if (!std::ranges::all_of(samples, [](float value) { return std::isfinite(value); })) return;
  std::ranges::sort(samples);
  // An offset raises every pixel but a dead one, whereas a specimen beyond the support leaves gaps.
  if (samples[1] <= kHarmfulShare * light / static_cast<double>(lit_pixels_)) return;
  watches_offset_ = false;
  warn_(
      "pixels that the support cannot light are well above the background, so the frame seems to "
      "hold an offset, which will pile up at the support's rim. Give its level with --offset or "
      "--background.");
}

RimInspector::RimInspector(const Options& options, Shape frame, const Box& output)
    : warn_(options.warn_of_frame) {
  if (!warn_ || !has_support(options)) return;
  const auto* mask = std::get_if<StackView>(&options.support);
  Box box = output;
  if (mask == nullptr || mask->shape.depth == 1) box.shape.depth = 1;
  // Where the frame ends, the support has no rim of its own.
  const auto inside = [&](Point at, Index down, Index right) {
    return in_support(options, {at.z, std::clamp<Index>(at.y + down, 0, frame.height - 1),
                                std::clamp<Index>(at.x + right, 0, frame.width - 1)});
  };
  for_each_point(box, [&](Point at) {
    const bool own = inside(at, 0, 0);
    inside_ += own ? 1 : 0;
    rim_.push_back(
        own && !(inside(at, -1, 0) && inside(at, 1, 0) && inside(at, 0, -1) && inside(at, 0, 1)));
  });
}

void RimInspector::judge(const PlaneSource& volume) {
  // A specimen that fills its support is no brighter on the rim than within, and one of a few beads
  // that lies there by chance has only a part of its light on it.
  constexpr double kLeastCrowding = 2.5;
  constexpr double kLeastShare = 0.05;
  const std::vector<bool> rim = std::exchange(rim_, {});
  std::vector<float> plane(volume.shape.plane_size());
  double light = 0;
  double on_rim = 0;
  for (Index z = 0; z < volume.shape.depth; ++z) {
    volume.read(z, plane);
    for (std::size_t i = z * plane.size() % rim.size(); const float value : plane) {
      light += value;
      if (rim[i++]) on_rim += value;
    }
  }
  const auto rim_size = static_cast<double>(std::count(rim.begin(), rim.end(), true));
  const double inner_size = static_cast<double>(inside_) - rim_size;
  if (on_rim <= kLeastShare * light ||
      on_rim * inner_size <= kLeastCrowding * (light - on_rim) * rim_size || inner_size == 0)
    return;
  warn_(std::to_string(std::lround(100 * on_rim / light)) +
        "% of the volume's light is piled on the support's rim, so the specimen seems to reach "
        "beyond it. Move or widen --support; 'rldecon inspect' shows where the light lies.");
}

}  // namespace rldecon
