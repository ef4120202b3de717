#include "src/psf/beads.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/psf/bead_finding.hpp"
#include "src/psf/resample.hpp"
#include "src/psf/spot.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon::psf {
namespace {

// These are distances from a bead, in units of a spot's widths.
/// The reach of the bead's core, which must lie within the field.
constexpr Lengths kCore{1, 1.5, 1.5};
/// A bead counts as clumped if another is nearer than this.
constexpr double kLeastApart = 3;
/// The bead's background is measured in its own plane, out to this distance.
constexpr Lengths kSurroundings{0.3, 12, 12};
/// The reach of the window that is averaged. A widefield cone widens by about three widths for each
/// width of depth.
constexpr Lengths kWindow{4, 12, 12};

/// The light around a bead. It may slope, as the illumination does.
struct Background {
  [[nodiscard]] double at(Point place) const {
    return level + slope[1] * static_cast<double>(place.y) +
           slope[2] * static_cast<double>(place.x);
  }

  double level = 0;
  Lengths slope{};
};

/// Fits a sloping background to `places`. Each slope comes from the difference between the levels
/// of two opposite halves. Those levels are robust estimates, so other beads do not bias them.
Background background_of(StackView field, std::vector<Point> places) {
  Background background;
  const auto residual = [&](std::span<const Point> part) {
    std::vector<float> values;
    for (const Point& at : part) {
      values.push_back(static_cast<float>(field(at.z, at.y, at.x) - background.at(at)));
    }
    return measure::psf_offset(values);
  };
  // Each axis is fitted twice, because a slope along one disturbs the first estimate for the other.
  for (const int axis : {1, 2, 1, 2}) {
    const auto coordinate = [axis](Point at) { return position_of(at)[axis]; };
    const auto mean = [&](std::span<const Point> part) {
      return std::transform_reduce(part.begin(), part.end(), 0.0, std::plus(), coordinate) /
             static_cast<double>(part.size());
    };
    const double middle = mean(places);
    const auto split = std::partition(places.begin(), places.end(),
                                      [&](Point at) { return coordinate(at) < middle; });
    const std::span before(places.begin(), split);
    const std::span after(split, places.end());
    if (before.empty()) continue;
    background.slope[axis] += (residual(after) - residual(before)) / (mean(after) - mean(before));
  }
  background.level = residual(places);
  return background;
}

/// A bead that may be kept.
struct Candidate {
  Bead* bead = nullptr;
  Point peak;
  Background background;
  /// The bead's core, aligned to its centre and divided by `brightness`, so that it sums to 1.
  Stack core;
  double brightness = 0;
};

class BeadField {
 public:
  explicit BeadField(StackView field) : field_(field), spots_(find_spots(field)) {}

  [[nodiscard]] const Spots& spots() const { return spots_; }

  [[nodiscard]] Lengths in_voxels(Lengths widths) const {
    std::ranges::transform(widths, spots_.widths, widths.begin(), std::multiplies());
    if (field_.shape.depth == 1) widths[0] = 0;
    return widths;
  }

  [[nodiscard]] Shape shape_reaching(const Lengths& widths) const {
    const auto [z, y, x] = in_voxels(widths);
    return {2 * std::llround(z) + 1, 2 * std::llround(y) + 1, 2 * std::llround(x) + 1};
  }

  [[nodiscard]] Bead::Status status_of(Point peak, std::optional<float> saturation) const {
    const Box core = box_around(peak, in_voxels(kCore), field_.shape);
    if (saturation && std::ranges::max(cropped(field_, core).view().samples()) >= *saturation)
      return Bead::Status::saturated;
    if (!neighbours(peak, kLeastApart).empty()) return Bead::Status::clumped;
    return core.shape == shape_reaching(kCore) ? Bead::Status::kept : Bead::Status::cut;
  }

  /// Measures the bead, and moves its position from its brightest voxel to its centre.
  [[nodiscard]] Candidate measured(Bead& bead, Point peak) const {
    Candidate candidate{&bead, peak, background_of(field_, surroundings(peak))};
    bead.position = centre_of(candidate);
    candidate.core = aligned(candidate, shape_reaching(kCore));
    candidate.brightness = total_light(candidate.core);
    for (float& value : candidate.core.mutable_view().samples()) {
      value = static_cast<float>(value / candidate.brightness);
    }
    return candidate;
  }

  /// Returns the bead centred in a stack of `shape`, without its background and hot pixels.
  [[nodiscard]] Stack aligned(const Candidate& candidate, Shape shape) const {
    // The margin leaves room for the interpolation, and for the centre's distance from the peak.
    constexpr Index kMargin = 5;
    const Point middle = middle_of(shape);
    const Box box = box_around(
        candidate.peak, position_of({middle.z + kMargin, middle.y + kMargin, middle.x + kMargin}),
        field_.shape);
    Grid grid{shape};
    for (int axis = 0; axis < 3; ++axis) {
      grid.first[axis] = candidate.bead->position[axis] - position_of(box.corner)[axis] -
                         position_of(middle)[axis];
    }
    return resampled(stack_of(box, [&](Point at) { return light_at(candidate, at); }), grid);
  }

  /// Adds the bead to `sum`, and its brightness to `weight`. Only voxels whose light is this bead's
  /// count: those within the field that are clearly nearer to it than to any other bead.
  void add(const Candidate& candidate, MutableStackView sum, MutableStackView weight) const {
    constexpr double kNearer = 1.5;
    const Lengths& centre = candidate.bead->position;
    const Lengths middle = position_of(middle_of(sum.shape));
    const std::vector<Lengths> others = neighbours(
        candidate.peak, (1 + kNearer) * std::sqrt(squared_distance(middle, {}, spots_.widths)));
    const Stack window = aligned(candidate, sum.shape);
    for_each_point({{}, sum.shape}, [&](Point at) {
      Lengths place = position_of(at);
      for (int axis = 0; axis < 3; ++axis) {
        place[axis] += centre[axis] - middle[axis];
        const auto last = static_cast<double>(axes_of(field_.shape)[axis] - 1);
        if (place[axis] < 0 || place[axis] > last) return;
      }
      const double least = kNearer * kNearer * squared_distance(place, centre, spots_.widths);
      for (const Lengths& other : others) {
        if (squared_distance(place, other, spots_.widths) < least) return;
      }
      sum(at.z, at.y, at.x) += window.view()(at.z, at.y, at.x);
      weight(at.z, at.y, at.x) += static_cast<float>(candidate.brightness);
    });
  }

 private:
  [[nodiscard]] std::vector<Lengths> neighbours(Point peak, double within) const {
    std::vector<Lengths> found;
    for (const Point& other : spots_.peaks) {
      const double squared = squared_distance(position_of(peak), position_of(other), spots_.widths);
      if (other != peak && squared < within * within) found.push_back(position_of(other));
    }
    return found;
  }

  /// Returns the points at which to measure a bead's background. The nearest quarter is left out,
  /// because the bead's own rings light it.
  [[nodiscard]] std::vector<Point> surroundings(Point peak) const {
    std::vector<Point> places;
    for_each_point(box_around(peak, in_voxels(kSurroundings), field_.shape),
                   [&](Point at) { places.push_back(at); });
    std::ranges::stable_sort(places, std::greater(), [&](Point at) {
      return squared_distance(position_of(at), position_of(peak), spots_.widths);
    });
    places.resize(places.size() - places.size() / 4);
    return places;
  }

  /// Returns the light above the background, with its neighbours' in place of a hot pixel's. Pixels
  /// on or next to the bead's axis are never replaced, because with coarse pixels the bead itself
  /// looks like a hot pixel.
  [[nodiscard]] float light_at(const Candidate& candidate, Point at) const {
    const Index off_axis =
        std::max(std::abs(at.y - candidate.peak.y), std::abs(at.x - candidate.peak.x));
    const measure::Noise noise{candidate.background.at(at), spots_.noise * spots_.noise};
    const float own = field_(at.z, at.y, at.x);
    return (off_axis < 2 ? own : measure::without_spike(field_, at, noise)) -
           static_cast<float>(noise.level);
  }

  /// Finds the centroid under a Gaussian window, and moves the window there for the next round.
  /// Each round halves the error.
  [[nodiscard]] Lengths centre_of(const Candidate& candidate) const {
    constexpr int kRounds = 10;
    const Box box = box_around(candidate.peak, in_voxels({1.5, 1.5, 1.5}), field_.shape);
    Lengths centre = position_of(candidate.peak);
    for (int round = 0; round < kRounds; ++round) {
      const auto windowed = [&](Point at) {
        return light_at(candidate, at) *
               std::exp2(-4 * squared_distance(position_of(at), centre, spots_.widths));
      };
      centre = centroid_of(box, windowed).value_or(centre);
    }
    return centre;
  }

  StackView field_;
  Spots spots_;
};

/// Marks as clumped each candidate whose shape differs too much from the median shape. Beads that
/// are too close to be told apart make one such spot.
void mark_misfits(const std::vector<Candidate>& candidates) {
  // A misfit is the sum of squared differences from the median shape. One below this fraction of
  // that shape's energy always passes. Two beads half a width apart give about this much.
  constexpr double kLeastMisfit = 0.01;
  constexpr double kTimesTypical = 3;
  std::vector<double> misfits(candidates.size());
  std::vector<double> values(candidates.size());
  double energy = 0;
  for (Index i = 0; i < candidates.front().core.shape().size(); ++i) {
    std::ranges::transform(candidates, values.begin(),
                           [i](const Candidate& one) { return one.core.view().data[i]; });
    const double median = median_of(values);
    energy += median * median;
    for (std::size_t b = 0; b < values.size(); ++b) misfits[b] += std::pow(values[b] - median, 2);
  }
  std::ranges::transform(candidates, values.begin(), &Candidate::brightness);
  const double brightness = median_of(values);
  const double typical = median_of(misfits);
  for (std::size_t b = 0; b < misfits.size(); ++b) {
    // A dimmer bead is noisier, so it is allowed a larger misfit.
    const double allowed = kTimesTypical * typical * std::max(brightness / values[b], 1.0);
    if (misfits[b] > std::max(allowed, kLeastMisfit * energy))
      candidates[b].bead->status = Bead::Status::clumped;
  }
}

/// Returns how far the beads' peak is from their centroid. An aberration pulls the two apart, and
/// it is the peak that belongs in the middle of a PSF.
Lengths offset_of_peak(const std::vector<Candidate>& kept) {
  constexpr float kSummit = 0.8F;
  Stack sum(kept.front().core.shape());
  const MutableStackView view = sum.mutable_view();
  for (const Candidate& one : kept) {
    std::ranges::transform(view.samples(), one.core.view().samples(), view.data, std::plus());
  }
  const float floor = kSummit * std::ranges::max(view.samples());
  const Point middle = middle_of(view.shape);
  const auto above = [&](Point at) {
    return view(middle.z + at.z, middle.y + at.y, middle.x + at.x) - floor;
  };
  return centroid_of({-middle, view.shape}, above).value_or(Lengths{});
}

Stack weighted_mean(const BeadField& field, const std::vector<Candidate>& kept, Shape shape,
                    int threads) {
  Stack mean(shape);
  Stack weight(shape);
  double brightness = 0;
  for (const Candidate& candidate : kept) {
    field.add(candidate, mean.mutable_view(), weight.mutable_view());
    brightness += candidate.brightness;
  }
  // The sum is divided by its weight in two steps, each by the square root. After the first step
  // every voxel has the same noise, which can then be removed. Voxels with under a third of the
  // total weight are set to 0, because they hold more noise than light.
  const auto divide_by_root = [&] {
    std::ranges::transform(
        mean.view().samples(), weight.view().samples(), mean.mutable_view().data,
        [&](float sum, float seen) { return seen < brightness / 3 ? 0 : sum / std::sqrt(seen); });
  };
  divide_by_root();
  // Clipping the noise of the dark voxels would leave a haze that can outweigh the bead.
  const double noise =
      field.spots().noise * std::sqrt(static_cast<double>(kept.size()) / brightness);
  remove_offset_and_noise(mean.mutable_view(), 0, noise, Team(threads));
  divide_by_root();
  set_light(mean.mutable_view(), 1);
  return mean;
}

}  // namespace

BeadPsf average_beads(StackView field, std::optional<float> saturation, std::optional<Shape> shape,
                      int threads) {
  const BeadField beads(field);
  BeadPsf result;
  result.beads.reserve(beads.spots().peaks.size());  // Candidates point into it.
  std::vector<Candidate> kept;
  for (const Point& peak : beads.spots().peaks) {
    result.beads.push_back({beads.status_of(peak, saturation), position_of(peak)});
    Bead& bead = result.beads.back();
    if (bead.status != Bead::Status::kept) continue;
    Candidate candidate = beads.measured(bead, peak);
    // A spot that is no brighter than its surroundings lies in a crowd.
    if (candidate.brightness <= 0) bead.status = Bead::Status::clumped;
    if (candidate.brightness > 0) kept.push_back(std::move(candidate));
  }
  if (kept.empty()) return result;
  mark_misfits(kept);
  std::erase_if(kept, [](const Candidate& one) { return one.bead->status != Bead::Status::kept; });
  const Lengths offset = offset_of_peak(kept);
  for (const Candidate& one : kept) {
    Lengths& position = one.bead->position;
    std::ranges::transform(position, offset, position.begin(), std::plus());
    one.bead->widths =
        half_widths(beads.aligned(one, one.core.shape()), middle_of(one.core.shape()));
  }

  result.samples =
      weighted_mean(beads, kept, shape.value_or(beads.shape_reaching(kWindow)), threads);
  if (shape) return result;
  const StackView mean = result.samples;
  std::vector<double> light;
  for (Index z = 0; z < mean.shape.depth; ++z) light.push_back(sum_of(mean.plane(z)));
  result.samples = trimmed(mean, light);
  set_light(result.samples.mutable_view(), 1);
  return result;
}

}  // namespace rldecon::psf
