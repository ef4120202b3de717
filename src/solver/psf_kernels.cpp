#include "src/solver/psf_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/elementary.hpp"
#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/base/stack_checks.hpp"
#include "src/measure/psf_form.hpp"
#include "src/solver/geometry.hpp"
#include "src/solver/kernel_part.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon {
namespace {

/// Raises the samples to at least `lowest`, and measures them.
PsfKernels::Kernel clip_kernel(MutableStackView kernel, float lowest, const Team& team) {
  const Index ranges = divide_rounding_up(kernel.shape.size(), Team::kRangeSize);
  std::vector<double> sums(ranges);
  std::vector<float> peaks(ranges);
  team.for_each_range(kernel.shape.size(), 1, [&](Index first, Index end) {
    // Several running sums keep each addition from waiting for the one before.
    constexpr Index kLanes = 8;
    std::array<double, kLanes> sum{};
    std::array<float, kLanes> peak{};
    const auto take = [&, lowest, samples = kernel.data](Index i, Index lane) {
      const float value = samples[i] = kernels::at_least(samples[i], lowest);
      sum[lane] += value;
      peak[lane] = std::max(peak[lane], std::abs(value));
    };
    for (; first + kLanes <= end; first += kLanes) {
#pragma omp simd
      for (Index lane = 0; lane < kLanes; ++lane) take(first + lane, lane);
    }
    for (; first < end; ++first) take(first, 0);
    const Index range = (end - 1) / Team::kRangeSize;
    sums[range] = sum_of(sum);
    peaks[range] = std::ranges::max(peak);
  });
  return {kernel, sum_of(sums), std::ranges::max(peaks)};
}

}  // namespace

PsfKernels::PsfKernels(PlaneSource psf, const Box& part, const Options& options)
    : psf_(std::move(psf)),
      part_(part),
      options_(options.psf),
      team_(options.threads),
      warn_([warn = options.warn, name = psf_.name](const std::string& text) {
        if (warn) warn(named(name, text));
      }),
      inspector_(psf_.shape, part.corner, options_, options.warn ? warn_ : nullptr),
      kernel_(part.shape),
      dark_(count()),
      sums_(count()) {
  if (const Shape shape = uncut_shape(psf_.shape, part, options_); shape.size() > 0)
    uncut_ = Stack(shape);
}

Index PsfKernels::count() const { return kernel_count(psf_.shape, options_); }

void PsfKernels::read_planes(Index first, MutableStackView planes) {
  for (Index z = 0; z < planes.shape.depth; ++z) psf_.read(first + z, planes.plane(z));
  check_finite(planes, named(psf_.name, "the PSF"), first, team_.threads());
  remove_psf_background(planes, options_, team_);
  if (options_.trim > 0) trim_psf_plane(planes, options_.trim, team_);
}

/// Fills kernel_ from the kernel that begins at plane `first`.
void PsfKernels::read_part(Index first) {
  const MutableStackView kernel = kernel_.mutable_view();
  const MutableStackView uncut = uncut_.mutable_view();
  if (uncut.data == nullptr) return read_planes(first, kernel);
  const bool by_plane = uncut.shape.depth == 1;
  if (!by_plane) read_planes(first, uncut);
  for_each_point({{}, {kernel.shape.depth, kernel.shape.height, 1}}, [&](Point row) {
    const Point from = part_.corner + row;
    if (by_plane && row.y == 0) read_planes(first + from.z, uncut);
    std::copy_n(&uncut(by_plane ? 0 : from.z, from.y, from.x), kernel.shape.width,
                &kernel(row.z, row.y, 0));
  });
}

PsfKernels::Kernel PsfKernels::read(Index kernel) {
  read_part(options_.planes.empty() ? kernel : options_.planes[kernel]);
  const MutableStackView view = kernel_.mutable_view();
  const bool centered = options_.convention == Convention::centered;
  const Kernel clipped = clip_kernel(view, centered ? 0 : -INFINITY, team_);
  sums_[kernel] = clipped.sum;
  dark_[kernel] = clipped.peak == 0;
  if (centered && clipped.peak > 0) inspector_.inspect(view, clipped.peak, kernel == count() / 2);
  return clipped;
}

Point PsfKernels::origin() {
  return std::holds_alternative<Automatic>(options_.origin) ? part_.corner + find_origin()
                                                            : stated_origin(psf_.shape, options_);
}

/// The spot of the lenslet on the optical axis is the one that stays put through all depths. An
/// array without such a lenslet has its spots around the axis, at the centre of their light.
Point PsfKernels::find_origin() {
  Stack total(kernel_.shape());
  Stack steady(kernel_.shape());
  const std::span<float> totals = total.mutable_view().samples();
  const std::span<float> steadies = steady.mutable_view().samples();
  std::ranges::fill(steadies, 1.0F);
  for (Index k = 0; k < count(); ++k) {
    const Kernel kernel = read(k);
    if (kernel.peak == 0) continue;
    team_.for_each_range(std::ssize(totals), 1, [&, kernel](Index first, Index end) {
#pragma omp simd
      for (Index i = first; i < end; ++i) {
        const float share = kernel.samples.data[i] / kernel.peak;
        totals[i] += share;
        steadies[i] = std::min(steadies[i], share);
      }
    });
  }
  // Against each plane's brightest spot; a moving spot leaves only its skirts behind.
  constexpr float kSteadySpot = 0.25F;
  const float steadiest = std::ranges::max(steadies);
  return steadiest > kSteadySpot ? measure::centroid_above(steady, steadiest / 2)
                                 : measure::centroid_above(total, 0);
}

std::vector<double> PsfKernels::normalized_sums() const {
  require(std::ranges::count(dark_, false) > 0,
          named(psf_.name, "the PSF is all zero") +
              (options_.background.index() != 0 ? " once its background is removed" : "") +
              ": it has no pixel above 0");
  inspector_.conclude();
  std::string dark_planes;
  for (Index k = 0; k < count(); ++k) {
    if (!dark_[k]) continue;
    dark_planes += (dark_planes.empty() ? "" : ", ") +
                   std::to_string(options_.planes.empty() ? k : options_.planes[k]);
  }
  if (!dark_planes.empty()) {
    warn_("PSF plane " + dark_planes + " is all zero, so the volume is zero at that depth.");
  }

  std::vector<double> sums = sums_;
  const Normalize normalize = settled_normalize(options_);
  for (double& sum : sums) {
    if (normalize == Normalize::plane && sum != 0) sum = 1;
    if (normalize == Normalize::stack) sum /= mean_of(sums_);
  }
  return sums;
}

float kernel_scale(double sum, const PsfOptions& options) {
  if (options.convention != Convention::centered && options.normalize != Normalize::plane) return 1;
  return sum != 0 ? static_cast<float>(1 / sum) : 0;
}

void place_kernel(StackView kernel, Point origin, Point target, MutableStackView grid,
                  const Team& team) {
  const Shape& shape = kernel.shape;
  const Index left = wrapped(target.x - origin.x, grid.shape.width);
  const Index before_edge = std::min(shape.width, grid.shape.width - left);
  team.for_each_range(shape.depth * shape.height, shape.width, [&](Index first, Index end) {
    for (Index row = first; row < end; ++row) {
      const float* from = kernel.data + row * shape.width;
      float* to = &grid(wrapped(row / shape.height + target.z - origin.z, grid.shape.depth),
                        wrapped(row % shape.height + target.y - origin.y, grid.shape.height), 0);
      std::copy(from, from + before_edge, to + left);
      std::copy(from + before_edge, from + shape.width, to);
    }
  });
}

}  // namespace rldecon
