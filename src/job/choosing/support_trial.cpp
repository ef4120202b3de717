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

/// The rim of a disc can stand in for a specimen just beyond it, by growing brighter than what lies
/// further in. The edge of a specimen that fits is dimmer.
bool piles_on_rim(StackView volume, Point corner, const Disc& disc) {
  constexpr double kLeastShare = 0.03;
  // Of the outermost bins, and of those next to them.
  std::array<double, 2> light{};
  std::array<double, 2> bins{};
  for_each_point({{}, volume.shape}, [&](Point at) {
    const double depth = disc.radius - std::hypot(measure::real(corner.y + at.y) - disc.y,
                                                  measure::real(corner.x + at.x) - disc.x);
    if (depth < 0 || depth >= 2) return;
    light[depth < 1 ? 0 : 1] += volume(at.z, at.y, at.x);
    ++bins[depth < 1 ? 0 : 1];
  });
  return light[0] > kLeastShare * sum_of(volume.samples()) &&
         light[0] * bins[1] > light[1] * bins[0];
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
  // The light in one image that is too much for the noise, for errors in the haze, and for so
  // coarse a model, beside the other.
  const auto excess = [&](StackView image, StackView other) {
    // Blurring leaves 3/8 of the noise, so this is four deviations.
    constexpr double kNoise = 1.5;
    constexpr double kModelError = 0.1;
    double sum = 0;
    for_each_point(all, [&](Point at) {
      // A point between the depths lands up to a bin from where the model has it.
      double near = 0;
      for_each_point({at - Point{0, 1, 1}, {1, 3, 3}}, [&](Point next) {
        if (lies_in(all.shape, next)) near = std::fmax(near, sample_at(other, next));
      });
      const double rest = sample_at(image, at) - sample_at(other, at) -
                          kModelError * (near + sample_at(haze, at)) -
                          kNoise * std::sqrt(dark_variance + frame.gain * near);
      sum += rest > 0 ? rest : 0;
    });
    // Among thousands of bins, noise alone leaves about this much.
    return std::max(sum - 2 * std::sqrt(dark_variance), 0.0);
  };
  const double light = excess(bins, Stack(all.shape));
  if (light <= 3 * std::sqrt(dark_variance)) return 0;

  // A copy leaves about this share of the light unexplained for one dim cell among many.
  constexpr double kHarmlessShare = 0.0005;
  std::vector<double> unexplained;
  std::vector<bool> piles;
  for (const double radius : radii) {
    const measure::Position middle = measure::in_bins(centre, bin);
    const Disc disc{middle.y, middle.x, std::max(radius / measure::real(bin), 1.0)};
    // One CPU thread gives every shard the same bits.
    Plan plan(kernels, all.shape,
              {.boundary = Boundary::pad,
               .mask = mask,
               .support = disc,
               .device = {DeviceKind::cpu},
               .threads = 1,
               .method = Method::fast,
               .camera = {.gain = static_cast<float>(frame.gain),
                          .read_noise = static_cast<float>(std::sqrt(dark_variance))},
               .views = Views::off});
    plan.run(bins, {.iterations = kIterations});
    // A cell beyond the disc can be mimicked by a copy one pitch away, but for the light that the
    // copy puts where the frame has none.
    const Stack volume = plan.volume();
    piles.push_back(piles_on_rim(volume, plan.outline().corner, disc));
    const Stack model = plan.project(volume);
    unexplained.push_back((excess(bins, model) + excess(model, bins)) / light);
    if (unexplained.back() < kHarmlessShare && !piles.back()) break;
  }
  // Stray light that is in no view is explained by no disc, or only a little by a wide one.
  const double stray = std::ranges::min(unexplained);
  const double enough = stray + std::min(5 * stray, std::max(stray, 0.01)) + kHarmlessShare;
  std::size_t first = 0;
  while (unexplained[first] > enough) ++first;
  // Stray light piles on any rim, so that is worth only a little more, and never the last radius.
  const std::size_t last = std::min({first + 2, piles.size() - 1, radii.size() - 2});
  while (first < last && piles[first]) ++first;
  return first;
}

}  // namespace rldecon::job
