#include "src/solver/psf_cleaning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "src/measure/dark_level.hpp"

// Wider vectors save a third of the time. AVX2 alone fuses no operations, so the bits are the same.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define RLDECON_ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define RLDECON_ALSO_FOR_AVX2
#endif

namespace rldecon {
namespace {

/// 3 x 3 pixels find a small spot, and 7 x 7 the faint skirt of a wide one.
constexpr Index kNearReach = 1;
constexpr Index kFarReach = 3;
constexpr Index kWindowRows = 2 * kFarReach + 1;

/// The noise in the sum of the pixels within `reach` of `at` on a line, against one pixel's.
float noise_growth(Index at, Index reach, Index length) {
  return std::sqrt(
      static_cast<float>(std::min(at + reach + 1, length) - std::max<Index>(at - reach, 0)));
}

/// What a sum must exceed to stand out, before the factor for its number of rows.
struct ColumnLimits {
  ColumnLimits(Index width, double noise) {
    // One dark pixel in three million passes five deviations.
    constexpr double kDeviations = 5;
    const auto one_pixel = static_cast<float>(kDeviations * noise);
    for (Index x = 0; x < width; ++x) {
      near.push_back(one_pixel * noise_growth(x, kNearReach, width));
      far.push_back(one_pixel * noise_growth(x, kFarReach, width));
    }
  }
  std::vector<float> near;
  std::vector<float> far;
};

/// Cleans the rows from `first` to `end` in place, counted through all the kernel's planes. Every
/// sum is taken afresh from its pixels, so its rounding does not depend on where a band starts.
class BandCleaner {
 public:
  /// Copies the rows around the band, which other threads will overwrite.
  BandCleaner(MutableStackView kernel, float offset, Index first, Index end)
      : kernel_(kernel),
        offset_(offset),
        first_(first),
        end_(end),
        pitch_(kernel.shape.width + kLineGap),
        lines_(kLines * pitch_) {
    const Index rows = kernel.shape.depth * kernel.shape.height;
    for (Index row = std::max<Index>(first - kFarReach, 0); row < first; ++row) copy_row(row);
    for (Index row = end; row < std::min(end + kFarReach, rows); ++row) copy_row(row);
  }

  void clean(const ColumnLimits& limits) {
    for (Index row = first_; row < end_ + kFarReach; ++row) {
      if (row < end_) copy_row(row);
      if (row >= first_ + kFarReach) clean_row(row - kFarReach, limits);
    }
  }

 private:
  /// The lines begin with a ring of the latest rows, and the rows below the band.
  static constexpr Index kZeroLine = kWindowRows + kFarReach;
  static constexpr Index kNearLine = kZeroLine + 1;
  static constexpr Index kFarLine = kNearLine + 1;
  static constexpr Index kLines = kFarLine + 1;

  /// Zeros lie on either side of each line. There are enough to keep the lines aligned for vectors,
  /// and those of a camera's width from falling on the same sets of the cache.
  static constexpr Index kLeftMargin = 4;
  static constexpr Index kLineGap = 80;

  float* line(Index index) { return &lines_[index * pitch_ + kLeftMargin]; }
  float* copy_of(Index row) {
    return line(row < end_ ? row % kWindowRows : kWindowRows + row - end_);
  }

  RLDECON_ALSO_FOR_AVX2 void copy_row(Index row) {
    const float* pixels = kernel_.data + row * kernel_.shape.width;
    std::transform(pixels, pixels + kernel_.shape.width, copy_of(row),
                   [offset = offset_](float value) { return value - offset; });
  }

  RLDECON_ALSO_FOR_AVX2 void clean_row(Index row, const ColumnLimits& limits) {
    const Index height = kernel_.shape.height;
    const Index width = kernel_.shape.width;
    const Index y = row % height;
    std::array<const float*, kWindowRows> window{};
    for (Index i = -kFarReach; i <= kFarReach; ++i) {
      window[kFarReach + i] = y + i >= 0 && y + i < height ? copy_of(row + i) : line(kZeroLine);
    }
    float* near = line(kNearLine);
    float* far = line(kFarLine);
#pragma omp simd
    for (Index x = 0; x < width; ++x) {
      const float middle = window[2][x] + window[3][x] + window[4][x];
      far[x] = middle + ((window[0][x] + window[1][x]) + (window[5][x] + window[6][x]));
      near[x] = middle;
    }

    const float* near_limits = limits.near.data();
    const float* far_limits = limits.far.data();
    const float near_growth = noise_growth(y, kNearReach, height);
    const float far_growth = noise_growth(y, kFarReach, height);
    float* cleaned = kernel_.data + row * width;
#pragma omp simd
    for (Index x = 0; x < width; ++x) {
      const float near_sum = near[x - 1] + near[x] + near[x + 1];
      const float far_sum =
          (far[x - 3] + far[x - 2] + far[x - 1]) + far[x] + (far[x + 1] + far[x + 2] + far[x + 3]);
      const float excess =
          std::max(near_sum - near_limits[x] * near_growth, far_sum - far_limits[x] * far_growth);
      const float value = window[kFarReach][x];
      cleaned[x] = excess > 0 ? value : 0;
    }
  }

  MutableStackView kernel_;
  float offset_;
  Index first_;
  Index end_;
  Index pitch_;
  std::vector<float> lines_;
};

/// Borgefors' 3-4 chamfer distance to the nearest zero of `distances`, in thirds of a cell.
void spread_distances(BasicStackView<int> distances) {
  const Index height = distances.shape.height;
  const Index width = distances.shape.width;
  for (const Index step : {1, -1}) {
    for (Index y = step > 0 ? 0 : height - 1, row = 0; row < height; y += step, ++row) {
      int* own = &distances(0, y, 0);
      const int* before = row > 0 ? own - step * width : own;
      for (Index x = 0; x < width; ++x) own[x] = std::min(own[x], before[x] + 3);
      for (Index x = 1; x < width; ++x) own[x] = std::min(own[x], before[x - 1] + 4);
      for (Index x = 1; x < width; ++x) own[x - 1] = std::min(own[x - 1], before[x] + 4);
      for (Index x = step > 0 ? 1 : width - 2, left = width - 1; left > 0; x += step, --left) {
        own[x] = std::min(own[x], own[x - step] + 3);
      }
    }
  }
}

}  // namespace

void remove_offset_and_noise(MutableStackView kernel, float offset, double noise,
                             const Team& team) {
  // Each band holds copies of a dozen rows, so there are few, and none is short.
  constexpr Index kBandsPerThread = 4;
  constexpr Index kLeastBandRows = 64;
  const Index rows = kernel.shape.depth * kernel.shape.height;
  const Index count = std::clamp<Index>(rows / kLeastBandRows, 1, kBandsPerThread * team.threads());
  // The rows around a band are copied here, and must be rounded as the team rounds the others.
  const FlushDenormals flush;
  std::vector<BandCleaner> bands;
  bands.reserve(count);
  for (Index band = 0; band < count; ++band) {
    bands.emplace_back(kernel, offset, rows * band / count, rows * (band + 1) / count);
  }
  const ColumnLimits limits(kernel.shape.width, noise);
  team.for_each(count, [&](Index band, int /*thread*/) { bands[band].clean(limits); });
}

void remove_psf_background(MutableStackView kernel, const PsfOptions& options, const Team& team) {
  if (options.background.index() == 0) return;
  const auto* given = std::get_if<float>(&options.background);
  const float offset = given != nullptr ? *given : measure::psf_offset(kernel.samples());
  remove_offset_and_noise(kernel, offset, measure::psf_noise(kernel.samples(), offset), team);
}

void trim_psf_plane(MutableStackView plane, float share, const Team& team) {
  // Of the brightest cell. The dimmest lenslet's spot passes this, and an Airy ring does not.
  constexpr double kSpotShare = 0.05;
  // Square cells are quicker than pixels, and keep a single bright pixel from passing for a spot.
  const Index height = plane.shape.height;
  const Index width = plane.shape.width;
  const Index cell = std::clamp<Index>(std::min(height, width) / 64, 1, 4);
  const Shape cells{1, divide_rounding_up(height, cell), divide_rounding_up(width, cell)};
  const auto for_each_cell_row = [&](const auto& visit) {
    team.for_each_range(cells.height, cell * width, [&](Index first, Index end) {
      for (Index y = first * cell; y < std::min(end * cell, height); ++y) {
        for (Index x = 0, i = y / cell * cells.width; x < width; x += cell, ++i) {
          visit(i, std::span(&plane(0, y, x), std::min(cell, width - x)));
        }
      }
    });
  };

  std::vector<double> light(cells.size());
  for_each_cell_row([&](Index i, std::span<const float> pixels) {
    for (const float pixel : pixels) light[i] += std::max(pixel, 0.0F);
  });
  const double spot = kSpotShare * std::ranges::max(light);
  const auto far = static_cast<int>(3 * (cells.height + cells.width));
  std::vector<int> distances(cells.size());
  std::ranges::transform(light, distances.begin(),
                         [&](double own) { return own >= spot ? 0 : far; });
  spread_distances({distances.data(), cells});

  std::vector<double> light_at(far + 1);
  for (Index i = 0; i < cells.size(); ++i) light_at[distances[i]] += light[i];
  double allowed = share * std::reduce(light_at.begin(), light_at.end());
  int kept = far;
  while (kept > 0 && (allowed -= light_at[kept]) >= 0) --kept;
  for_each_cell_row([&](Index i, std::span<float> pixels) {
    if (distances[i] > kept) std::ranges::fill(pixels, 0.0F);
  });
}

}  // namespace rldecon
