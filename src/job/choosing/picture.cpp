#include "src/job/choosing/picture.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "src/base/box.hpp"
#include "src/job/wording.hpp"
#include "src/picture/colours.hpp"
#include "src/picture/preview.hpp"
#include "src/measure/dark_level.hpp"
#include "src/solver/geometry.hpp"
#include "src/measure/planes.hpp"
#include "src/job/choosing/psf_sample.hpp"

namespace rldecon::job {
namespace {

using picture::Canvas;
using picture::Colour;
using picture::Pixel;

constexpr Colour kDiscColour{70, 230, 90};
constexpr Colour kLensletColour{80, 150, 255};
constexpr Colour kHotColour{255, 70, 70};
constexpr Colour kSaturatedColour{255, 220, 40};

/// The frame, scaled to a size that a screen shows whole, to draw on in its own coordinates.
class FrameView {
 public:
  explicit FrameView(const Evidence& evidence)
      : scale_(kSide /
               measure::real(std::max(evidence.frame.shape().height, evidence.frame.shape().width))),
        canvas_(painted(evidence)) {}

  void dot(Point at, Colour colour) {
    canvas_.set(place(measure::real(at.y), measure::real(at.x)), colour);
  }
  void ring(const Disc& disc, Colour colour) {
    const auto at = [&](int step) {
      const double angle = 2 * std::numbers::pi * step / kSegments;
      return place(disc.y + disc.radius * std::sin(angle), disc.x + disc.radius * std::cos(angle));
    };
    for (int step = 0; step < kSegments; ++step) canvas_.line(at(step), at(step + 1), colour);
  }
  void mark(Point at, Colour colour) {
    ring({measure::real(at.y), measure::real(at.x), 3 / scale_}, colour);
  }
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
      const double above = sum / measure::real(bin * bin) - evidence.dark_level;
      sum = above > 0 ? static_cast<float>(std::sqrt(above)) : 0;
    }
    std::vector<float> sample = spread_sample(light.view().samples(), kDarkSamples);
    const auto side = [&](Index length) {
      return std::max<Index>(std::lround(measure::real(length) * scale_), 1);
    };
    return picture::paint(light, std::max(quantile(sample, 0.999), FLT_MIN))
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
  if (const auto* disc = std::get_if<Disc>(&options.support)) {
    if (evidence.lenslets) {
      for (const measure::Position& spot : evidence.lenslets->spots) {
        view.ring({disc->y + spot.y, disc->x + spot.x, evidence.lenslets->pitch / 2},
                  kLensletColour);
      }
      key.emplace_back(counted(std::ssize(evidence.lenslets->spots), "lenslet"), kLensletColour);
    }
    view.ring(*disc, kDiscColour);
    key.emplace_back("support", kDiscColour);
  }
  Index saturated = 0;
  for_each_point({{}, evidence.highest.shape()}, [&](Point at) {
    if (!options.saturation || !(evidence.highest.view()(0, at.y, at.x) >= *options.saturation))
      return;
    view.dot(at, kSaturatedColour);
    ++saturated;
  });
  for (const Point& hot : options.camera.hot_pixels) view.mark(hot, kHotColour);
  key.emplace_back(fmt::format("{} hot", options.camera.hot_pixels.size()), kHotColour);
  key.emplace_back(fmt::format("{} saturated", saturated), kSaturatedColour);

  constexpr Index kMargin = 10;
  constexpr Index kKeyWidth = 400;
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
  measure::visit_kernels(psf.planes, psf.spectrum, {.psf = psf.options, .threads = threads}, count,
                        [&](StackView planes) {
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
