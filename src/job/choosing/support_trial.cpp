#include "src/job/choosing/support_trial.hpp"

#include <cmath>

#include "rldecon/plan.hpp"
#include "src/base/box.hpp"

namespace rldecon::job {
namespace {

/// Shares each pixel between the bins around it, as binning both the volume and the frame does.
/// The origin goes to the middle.
Stack binned_kernels(StackView psf, Point origin, Index bin) {
  const auto reach = [bin](Index centre, Index side) {
    return std::max(centre, side - centre) / bin + 1;
  };
  const Point middle{0, reach(origin.y, psf.shape.height), reach(origin.x, psf.shape.width)};
  Stack kernels({psf.shape.depth, 2 * middle.y + 1, 2 * middle.x + 1});
  // What is fainter, such as the rounding noise of a spectrum file, would only enlarge the grid.
  const float faint = 1e-5F * std::ranges::max(psf.samples());
  for_each_point({{}, psf.shape}, [&](Point at) {
    const float value = psf(at.z, at.y, at.x);
    if (value <= faint) return;
    const Index y = at.y - origin.y + middle.y * bin;
    const Index x = at.x - origin.x + middle.x * bin;
    for_each_point({{}, {1, 2, 2}}, [&](Point step) {
      const Index share =
          (step.y == 0 ? bin - y % bin : y % bin) * (step.x == 0 ? bin - x % bin : x % bin);
      kernels.mutable_view()(at.z, y / bin + step.y, x / bin + step.x) +=
          value * static_cast<float>(share);
    });
  });
  return kernels;
}

/// Blurred by a bin, a bead is explained by the nearest of the few depths.
Stack blurred(StackView image) {
  const Shape& shape = image.shape;
  return stack_of({{}, shape}, [&](Point at) {
    const float own = image(0, at.y, at.x);
    float sum = 0;
    for_each_point({{0, -1, -1}, {1, 3, 3}}, [&](Point step) {
      const float other = image(0, std::clamp<Index>(at.y + step.y, 0, shape.height - 1),
                                std::clamp<Index>(at.x + step.x, 0, shape.width - 1));
      const float weight = (step.y == 0 ? 0.5F : 0.25F) * (step.x == 0 ? 0.5F : 0.25F);
      sum += weight * (std::isnan(other) ? own : other);
    });
    return sum;
  });
}

}  // namespace

std::size_t first_radius_that_explains(const FrameLight& frame, const PsfSample& psf,
                                       measure::Position centre, std::span<const double> radii) {
  constexpr double kBinsAPitch = 24;
  constexpr int kIterations = 15;
  const Shape& shape = frame.light.shape();
  const Index bin = std::clamp<Index>(std::llround(psf.lenslets->pitch / kBinsAPitch), 1,
                                      std::min(shape.height, shape.width));
  const Stack bins = blurred(measure::binned(frame.light, bin));
  const Stack haze = measure::binned(frame.haze, bin);
  const Stack kernels = binned_kernels(psf.planes, psf.origin, bin);
  const Box all{{}, bins.shape()};
  const Stack mask = stack_of(all, [&](Point at) { return !std::isnan(sample_at(bins, at)); });
  const double dark_variance = frame.variance * measure::real(bin * bin);
  // The light that is too much for the noise, for errors in the haze, and for so coarse a model.
  const auto light_beyond = [&](StackView model) {
    // Blurring leaves 3/8 of the noise, so this is four deviations.
    constexpr double kNoise = 1.5;
    constexpr double kModelError = 0.15;
    double sum = 0;
    for_each_point(all, [&](Point at) {
      const double expected = std::max(sample_at(model, at), 0.0F);
      // A point between the depths lands up to a bin from where the model has it.
      double near = expected;
      for_each_point({at - Point{0, 1, 1}, {1, 3, 3}}, [&](Point other) {
        if (lies_in(all.shape, other)) near = std::max<double>(near, sample_at(model, other));
      });
      const double rest = sample_at(bins, at) - expected -
                          kModelError * (near + sample_at(haze, at)) -
                          kNoise * std::sqrt(dark_variance + frame.gain * near);
      sum += rest > 0 ? rest : 0;
    });
    return sum;
  };
  const double light = light_beyond(Stack(all.shape));
  if (light == 0) return 0;

  // A dim cell holds about this share of a specimen's light.
  constexpr double kHarmlessShare = 0.001;
  std::vector<double> unexplained;
  for (const double radius : radii) {
    const measure::Position middle = measure::in_bins(centre, bin);
    // One CPU thread gives every shard the same bits.
    Plan plan(kernels, all.shape,
              {.boundary = Boundary::pad,
               .mask = mask,
               .support = Disc{middle.y, middle.x, std::max(radius / measure::real(bin), 1.0)},
               .device = {DeviceKind::cpu},
               .threads = 1,
               .method = Method::fast,
               .camera = {.gain = static_cast<float>(frame.gain),
                          .read_noise = static_cast<float>(std::sqrt(dark_variance))},
               .views = Views::off});
    plan.run(bins, {.iterations = kIterations});
    unexplained.push_back(light_beyond(plan.project(plan.volume())) / light);
    if (getenv("DBG"))
      fprintf(stderr, "radius %.1f unexplained %.5f\n", radius, unexplained.back());
    if (unexplained.back() < kHarmlessShare) break;
  }
  // Stray light that is in no view is explained by no disc, or only a little by a wide one.
  const double enough = 2 * std::ranges::min(unexplained) + kHarmlessShare;
  return std::ranges::find_if(unexplained, [&](double share) { return share <= enough; }) -
         unexplained.begin();
}

}  // namespace rldecon::job
