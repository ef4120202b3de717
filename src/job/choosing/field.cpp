#include <cmath>

#include "rldecon/plan.hpp"
#include "src/base/box.hpp"
#include "src/measure/lenslets.hpp"

namespace rldecon::measure {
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

/// A volume seen from above, as sums along each row, from which a disc's light is quick to take.
class LightMap {
 public:
  /// Shares are of the image's light, or of `least_total` if that is more.
  LightMap(StackView image, double least_total)
      : height_(image.shape.height), width_(image.shape.width), sums_(height_ * (width_ + 1)) {
    for_each_point({{}, image.shape}, [&](Point at) {
      double* sums = &sums_[at.y * (width_ + 1) + at.x];
      sums[1] = sums[0] + image(0, at.y, at.x);
      total_ += image(0, at.y, at.x);
    });
    total_ = std::max(total_, least_total);
  }

  [[nodiscard]] double share_in(const Disc& disc) const {
    double light = 0;
    const Index last = std::min<Index>(std::llround(std::floor(disc.y + disc.radius)), height_ - 1);
    for (Index y = std::max<Index>(std::llround(std::ceil(disc.y - disc.radius)), 0); y <= last;
         ++y) {
      const double down = real(y) - disc.y;
      const double half = std::sqrt(std::max(disc.radius * disc.radius - down * down, 0.0));
      light += left_of(y, disc.x + half) - left_of(y, disc.x - half);
    }
    return total_ > 0 ? light / total_ : 0;
  }

  /// A specimen that is smaller than the disc fits in many places. The middle of them leaves most
  /// room around it, and the farthest gives the slack.
  [[nodiscard]] Field best_disc(double radius) const {
    constexpr double kAsGood = 0.005;
    std::vector<double> shares;
    const Box all{{}, {1, height_, width_}};
    for_each_point(all, [&](Point at) {
      shares.push_back(share_in({real(at.y), real(at.x), radius}));
    });
    const double least = std::ranges::max(shares) - kAsGood;
    const auto lead = [&](Point at) { return shares[at.y * width_ + at.x] - least; };
    const std::array centre = centroid_of(all, lead).value();
    const Disc disc{centre[1], centre[2], radius};
    double slack = 0;
    for_each_point(all, [&](Point at) {
      if (lead(at) <= 0) return;
      slack = std::max(slack, std::hypot(real(at.y) - disc.y, real(at.x) - disc.x));
    });
    // Binning blurs the light by about a bin.
    return {disc, share_in({disc.y, disc.x, radius + 1}), std::min(slack, radius)};
  }

 private:
  [[nodiscard]] double left_of(Index y, double x) const {
    const double edge = std::clamp(x + 0.5, 0.0, real(width_));
    const Index whole = std::min(static_cast<Index>(edge), width_ - 1);
    const double* sums = &sums_[y * (width_ + 1) + whole];
    return std::lerp(sums[0], sums[1], edge - real(whole));
  }

  Index height_;
  Index width_;
  std::vector<double> sums_;
  double total_ = 0;
};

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

/// Any one view can be explained by a voxel whose other views miss the frame, so the specimen is
/// sought only where most of them land on it.
Stack well_seen(StackView sensitivity) {
  constexpr float kLeastShare = 0.75F;
  Stack seen({1, sensitivity.shape.height, sensitivity.shape.width});
  const std::span<float> sums = seen.mutable_view().samples();
  for (Index i = 0; i < sensitivity.shape.size(); ++i) sums[i % sums.size()] += sensitivity.data[i];
  const float least = kLeastShare * std::ranges::max(sums);
  for (float& sum : sums) sum = sum >= least ? 1 : 0;
  return seen;
}

/// A copy of the specimen one lenslet away explains most views too. It fades as the fit finds that
/// it would light the dark beyond the array. One CPU thread gives every shard the same bits.
LightMap locate_light(StackView frame, Camera camera, StackView kernels, Index bin) {
  constexpr int kIterations = 20;
  // The background, in deviations of a bin's noise. Without it, the noise of a dim frame is a haze
  // all over.
  constexpr float kBackgroundDeviations = 0.6F;
  const Stack bins = blurred(binned(frame, bin));
  camera.read_noise *= static_cast<float>(bin);
  Stack mask(bins.shape());
  double clear_light = 0;
  for (Index i = 0; const float sum : bins.view().samples()) {
    mask.mutable_view().data[i++] = std::isnan(sum) ? 0 : 1;
    if (sum > 2 * camera.read_noise) clear_light += sum - 2 * camera.read_noise;
  }
  Options options{.boundary = Boundary::pad,
                  .background = kBackgroundDeviations * camera.read_noise,
                  .mask = mask,
                  .device = {DeviceKind::cpu},
                  .threads = 1,
                  .method = Method::fast,
                  .camera = camera};
  const Stack sensitivity = Plan(kernels, bins.shape(), options).back_project(mask);
  const Stack support = well_seen(sensitivity);
  options.support = support;
  Plan plan(kernels, bins.shape(), options);
  plan.run(bins, {.iterations = kIterations});
  const Stack volume = plan.volume();
  const Point corner = plan.outline().corner;
  Stack light(bins.shape());
  for_each_point({corner, volume.shape()}, [&](Point at) {
    light.mutable_view()(0, at.y, at.x) += volume.view()(at.z, at.y - corner.y, at.x - corner.x) *
                                           sensitivity.view()(at.z, at.y, at.x);
  });
  return {light, clear_light};
}

}  // namespace

std::optional<Field> find_field(StackView frame, const Camera& camera, StackView psf, Point origin,
                                double pitch) {
  // Enough to place the disc to a few hundredths of its radius.
  constexpr double kBinsAPitch = 20;
  // The rest is noise, or what is left of the copies one lenslet away.
  constexpr double kLeastShare = 0.8;
  // The share of a much wider disc's light that the chosen disc may lose.
  constexpr double kMostLightLost = 0.03;
  const Index bin = std::clamp<Index>(std::llround(pitch / kBinsAPitch), 1,
                                      std::min(frame.shape.height, frame.shape.width));
  const LightMap map = locate_light(frame, camera, binned_kernels(psf, origin, bin), bin);
  const double radius = pitch / 2 / real(bin);
  const double least = std::max(kLeastShare, map.best_disc(1.6 * radius).share - kMostLightLost);
  for (const double widening : {1.0, 1.15, 1.3}) {
    const auto [disc, share, slack] = map.best_disc(widening * radius);
    if (share < least) continue;
    return Field{{(disc.y + 0.5) * real(bin) - 0.5, (disc.x + 0.5) * real(bin) - 0.5,
                  disc.radius * real(bin)},
                 share,
                 slack * real(bin)};
  }
  return std::nullopt;
}

}  // namespace rldecon::measure
