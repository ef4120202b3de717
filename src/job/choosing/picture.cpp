#include "src/job/choosing/picture.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "src/base/box.hpp"
#include "src/job/choosing/samples.hpp"
#include "src/job/wording.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/field_stop.hpp"
#include "src/measure/planes.hpp"
#include "src/picture/colours.hpp"
#include "src/picture/preview.hpp"
#include "src/solver/geometry.hpp"

namespace rldecon::job {
namespace {

using measure::real;
using picture::Canvas;
using picture::Colour;
using picture::Pixel;

constexpr Colour kDiscColour{70, 230, 90};
constexpr Colour kLensletColour{80, 150, 255};
constexpr Colour kBoxColour{40, 140, 60};
constexpr Colour kLeftOutColour{110, 60, 130};
constexpr Colour kHotColour{255, 70, 70};
constexpr Colour kSaturatedColour{255, 220, 40};

/// The frame, scaled to a size that a screen shows whole, to draw on in its own coordinates.
class FrameView {
 public:
  explicit FrameView(const Evidence& evidence)
      : scale_(kSide / real(std::max(evidence.frame.shape().height, evidence.frame.shape().width))),
        canvas_(painted(evidence)) {}

  void dot(Point at, Colour colour) { canvas_.set(place(real(at.y), real(at.x)), colour); }
  void ring(const Disc& disc, Colour colour) {
    const auto at = [&](int step) {
      const double angle = 2 * std::numbers::pi * step / kSegments;
      return place(disc.y + disc.radius * std::sin(angle), disc.x + disc.radius * std::cos(angle));
    };
    for (int step = 0; step < kSegments; ++step) canvas_.line(at(step), at(step + 1), colour);
  }
  void outline(Point corner, Shape shape, Colour colour) {
    const auto at = [&](int step) {
      return place(real(corner.y + (step / 2 % 2) * shape.height) - 0.5,
                   real(corner.x + ((step + 1) / 2 % 2) * shape.width) - 0.5);
    };
    for (int step = 0; step < 4; ++step) canvas_.line(at(step), at(step + 1), colour);
  }
  /// Hatches the pixels for which `is_marked` holds, so that their light still shows.
  Index hatch(Shape frame, const std::function<bool(Point)>& is_marked, Colour colour) {
    constexpr Index kSpacing = 4;
    Index marked = 0;
    for_each_point({{}, {1, canvas_.height(), canvas_.width()}}, [&](Point at) {
      const auto unscaled = [&](Index i, Index side) {
        return std::min(static_cast<Index>((real(i) + 0.5) / scale_), side - 1);
      };
      if (!is_marked({0, unscaled(at.y, frame.height), unscaled(at.x, frame.width)})) return;
      ++marked;
      if ((at.y + at.x) % kSpacing == 0) canvas_.set({at.x, at.y}, colour);
    });
    return 100 * marked / (canvas_.height() * canvas_.width());
  }
  void mark(Point at, Colour colour) { ring({real(at.y), real(at.x), 3 / scale_}, colour); }
  [[nodiscard]] const Canvas& canvas() const { return canvas_; }

 private:
  static constexpr double kSide = 720;
  static constexpr int kSegments = 72;

  [[nodiscard]] Pixel place(double y, double x) const {
    // A disc that the user gave may be of any size.
    const auto scaled = [&](double at) {
      return std::lround(std::clamp((at + 0.5) * scale_ - 0.5, -kSide, 2 * kSide));
    };
    return {scaled(x), scaled(y)};
  }

  /// Brightness is the square root of the light, which shows haze beside the brightest cells.
  [[nodiscard]] Canvas painted(const Evidence& evidence) const {
    const Shape& shape = evidence.frame.shape();
    const Index bin =
        std::clamp<Index>(std::lround(1 / scale_), 1, std::min(shape.height, shape.width));
    Stack light = measure::binned(evidence.frame, bin);
    for (float& sum : light.mutable_view().samples()) {
      const double above = sum / real(bin * bin) - evidence.dark_level;
      sum = above > 0 ? static_cast<float>(std::sqrt(above)) : 0;
    }
    std::vector<float> sample =
        measure::spread_sample(light.view().samples(), measure::kDarkSamples);
    const auto side = [&](Index length) {
      return std::max<Index>(std::lround(real(length) * scale_), 1);
    };
    return picture::paint(light, std::max(measure::quantile(sample, 0.999), FLT_MIN))
        .resized(side(shape.width), side(shape.height));
  }

  double scale_;
  Canvas canvas_;
};

Canvas draw_frame(const Setup& setup) {
  const Evidence& evidence = setup.choices.evidence;
  const Options& options = setup.job.options;
  FrameView view(evidence);
  std::vector<std::pair<std::string, Colour>> key{{"frame", picture::kInk}};
  const PlanSpec& spec = setup.inputs.spec;
  const Box plane{{evidence.plane, 0, 0}, evidence.raw.shape()};
  Stack kept = stack_of(plane, [](Point /*at*/) { return 1; });
  if (const SideImage* mask = spec.image("mask")) kept = mask->read(evidence.channel, plane);
  if (!spec.field_stop.empty()) kept = measure::within_discs(kept, spec.field_stop);
  const auto is_left_out = [&](Point at) {
    return sample_at(kept, at) == 0 || (options.ignore_zeros && sample_at(evidence.raw, at) == 0);
  };
  const Index left_out = view.hatch(plane.shape, is_left_out, kLeftOutColour);

  const auto* support = std::get_if<Disc>(&options.support);
  std::vector<Disc> discs = spec.field_stop;
  if (discs.empty() && support != nullptr && evidence.lenslets) {
    for (const measure::Lenslet& lenslet : evidence.lenslets->views) {
      discs.push_back(
          {support->y + lenslet.spot.y, support->x + lenslet.spot.x, evidence.lenslets->pitch / 2});
    }
  }
  for (const Disc& disc : discs) view.ring(disc, kLensletColour);
  if (!discs.empty()) key.emplace_back(counted(std::ssize(discs), "view"), kLensletColour);
  if (support != nullptr) {
    view.outline(setup.outline.corner, setup.outline.volume, kBoxColour);
    view.ring(*support, kDiscColour);
    key.emplace_back("support", kDiscColour);
  }
  key.emplace_back(fmt::format("{}% left out", left_out), kLeftOutColour);
  Index saturated = 0;
  for_each_point({{}, evidence.raw.shape()}, [&](Point at) {
    if (!options.saturation || !(evidence.raw.view()(0, at.y, at.x) >= *options.saturation)) return;
    view.dot(at, kSaturatedColour);
    ++saturated;
  });
  for (const Point& hot : options.camera.hot_pixels) view.mark(hot, kHotColour);
  key.emplace_back(fmt::format("{} hot", options.camera.hot_pixels.size()), kHotColour);
  key.emplace_back(fmt::format("{} saturated", saturated), kSaturatedColour);

  constexpr Index kMargin = 10;
  constexpr Index kKeyWidth = 520;
  const Canvas& frame = view.canvas();
  Canvas sheet(std::max(frame.width(), kKeyWidth) + 2 * kMargin, frame.height() + 4 * kMargin);
  for (Index left = kMargin; const auto& [words, colour] : key) {
    sheet.text({left, kMargin}, words, colour);
    left += (std::ssize(words) + 3) * picture::kLetterWidth;
  }
  sheet.paste({kMargin, 3 * kMargin}, frame);
  return sheet;
}

Canvas draw_psf(const Psf& psf, int threads) {
  const Shape kernel = kernel_shape(psf.shape, psf.options);
  const Index count = kernel_count(psf.shape, psf.options);
  picture::Projections projections({count * kernel.depth, kernel.height, kernel.width});
  Point corner;
  visit_kernels(psf, threads, count, [&](StackView planes) {
    projections.add(corner, planes);
    corner.z += kernel.depth;
  });
  return picture::draw_preview(projections, {.title = "PSF"});
}

}  // namespace

Canvas draw_choices(const Setup& setup) {
  const std::array pictures{
      draw_frame(setup),
      draw_psf(setup.inputs.spec.psfs[setup.choices.evidence.channel], setup.job.options.threads)};
  return picture::side_by_side(pictures);
}

}  // namespace rldecon::job
