#include "src/solver/camera.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/measure/dark_level.hpp"

namespace rldecon {

void add_hot_pixels(Camera& camera, const std::vector<Point>& more) {
  std::vector<Point>& pixels = camera.hot_pixels;
  pixels.insert(pixels.end(), more.begin(), more.end());
  std::ranges::sort(pixels, {}, [](Point at) { return std::tuple(at.y, at.x); });
  pixels.erase(std::unique(pixels.begin(), pixels.end()), pixels.end());
}

std::vector<Point> hot_pixels_in(const Camera& camera, const Box& region, Shape frame) {
  std::vector<Point> inside;
  for (const Point& hot : camera.hot_pixels) {
    for (Index y = wrapped(hot.y - region.corner.y, frame.height); y < region.shape.height;
         y += frame.height) {
      for (Index x = wrapped(hot.x - region.corner.x, frame.width); x < region.shape.width;
           x += frame.width) {
        inside.push_back({0, y, x});
      }
    }
  }
  return inside;
}

bool has_cameras_pixels(Shape psf, Shape frame, const Options& options) {
  return options.psf.background.index() != 0 && psf.height == frame.height &&
         psf.width == frame.width;
}

PlaneSource without_hot_pixels(PlaneSource psf, Shape frame, const Options& options) {
  if (options.camera.hot_pixels.empty() || !has_cameras_pixels(psf.shape, frame, options))
    return psf;
  const Shape shape{1, psf.shape.height, psf.shape.width};
  psf.read = [read = psf.read, shape, pixels = hot_pixels_in(options.camera, {{}, shape}, shape)](
                 Index z, std::span<float> samples) {
    read(z, samples);
    const MutableStackView plane{samples.data(), shape};
    std::vector<float> around;
    for (const Point& hot : pixels) {
      around.clear();
      for_each_point({{0, hot.y - 1, hot.x - 1}, {1, 3, 3}}, [&](Point at) {
        around.push_back(plane(0, wrapped(at.y, shape.height), wrapped(at.x, shape.width)));
      });
      // NaN is left for the PSF's own check to name.
      if (std::ranges::any_of(around, [](float value) { return std::isnan(value); })) continue;
      plane(0, hot.y, hot.x) = measure::quantile(around, 0.5);
    }
  };
  return psf;
}

Stack take_dark_frames(const PlaneSource& frames, Camera& camera, bool keeps_noise) {
  const Shape shape{1, frames.shape.height, frames.shape.width};
  Stack frame(shape);
  Stack offset(shape);
  const std::span<float> means = offset.mutable_view().samples();
  std::vector<float> variances(means.size());
  // Welford's recurrence.
  for (Index n = 1; n <= frames.shape.depth; ++n) {
    frames.read(n - 1, frame.mutable_view().samples());
    check_finite(frame, named(frames.name, "the stack of dark frames"), n - 1);
    for (std::size_t i = 0; i < means.size(); ++i) {
      const float value = frame.view().data[i];
      const float step = value - means[i];
      means[i] += step / static_cast<float>(n);
      variances[i] += step * (value - means[i]) / static_cast<float>(frames.shape.depth - 1);
    }
  }

  // Noise alone exceeds this many deviations in only one pixel of a billion.
  constexpr double kDeviations = 6;
  std::vector<float> sample = measure::spread_sample(means, measure::kDarkSamples);
  const float level = measure::quantile(sample, 0.5);
  const double spread = measure::noise_below(sample, level);
  // Each round takes the mean variance without the pixels that the round before showed to be hot.
  double variance = INFINITY;
  std::vector<Point> hot;
  for (int pass = 0; pass < 3; ++pass) {
    // Pixels in whole counts may have no spread at all.
    const double noise = std::max(std::sqrt(variance), 0.5);
    double total = 0;
    hot.clear();
    for (Index i = 0; i < shape.size(); ++i) {
      if (means[i] - level > kDeviations * std::max(spread, noise) ||
          std::sqrt(variances[i]) > kDeviations * noise) {
        hot.push_back(point_in(shape, i));
      } else {
        total += variances[i];
      }
    }
    variance = total / static_cast<double>(shape.size() - std::ssize(hot));
  }
  add_hot_pixels(camera, hot);
  if (!keeps_noise) camera.read_noise = static_cast<float>(std::sqrt(variance));
  return offset;
}

}  // namespace rldecon
