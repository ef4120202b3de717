#include "src/psf/beads.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/core/dark_level.hpp"
#include "src/core/psf_cleaning.hpp"
#include "src/core/support.hpp"
#include "src/psf/bead_finding.hpp"
#include "src/psf/resample.hpp"

namespace rldecon::psf {
namespace {

// Distances from a bead, in the widths of a spot.
/// Its core, which must lie within the field.
constexpr Lengths kCore{1, 1.5, 1.5};
/// Another bead may not be nearer.
constexpr double kLeastApart = 3;
/// Its background is that of its own plane, out to here.
constexpr Lengths kSurroundings{0.3, 8, 8};
/// What is averaged. A widefield cone widens by about three widths for each one of depth.
constexpr Lengths kWindow{4, 12, 12};

/// A bead that may be kept.
struct Candidate {
  Bead* bead = nullptr;
  Point peak;
  float background = 0;
  /// Aligned, and scaled by `brightness` to a light of 1.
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
    if (saturation && std::ranges::max(samples_in(field_, core)) >= *saturation)
      return Bead::Status::saturated;
    if (!neighbours(peak, kLeastApart).empty()) return Bead::Status::clumped;
    return core.shape == shape_reaching(kCore) ? Bead::Status::kept : Bead::Status::cut;
  }

  /// Also moves the bead from its peak to its centre.
  [[nodiscard]] Candidate measured(Bead& bead, Point peak) const {
    const Box around = box_around(peak, in_voxels(kSurroundings), field_.shape);
    Candidate candidate{&bead, peak, psf_offset(samples_in(field_, around))};
    bead.position = centre_of(candidate);
    candidate.core = aligned(candidate, shape_reaching(kCore));
    candidate.brightness = total_light(candidate.core);
    for (float& value : candidate.core.mutable_view().samples()) {
      value = static_cast<float>(value / candidate.brightness);
    }
    return candidate;
  }

  /// The bead in the middle of a stack of `shape`, without its background and hot pixels.
  [[nodiscard]] Stack aligned(const Candidate& candidate, Shape shape) const {
    // Room for the interpolation, and for the centre's distance from the peak.
    constexpr Index kMargin = 5;
    const Point middle = middle_of(shape);
    const Box box = box_around(
        candidate.peak, position_of({middle.z + kMargin, middle.y + kMargin, middle.x + kMargin}),
        field_.shape);
    Stack part(box.shape);
    float* next = part.mutable_view().data;
    for_each_point(box, [&](Point at) { *next++ = light_at(candidate, at); });
    Grid grid{shape};
    for (int axis = 0; axis < 3; ++axis) {
      grid.first[axis] = candidate.bead->position[axis] - position_of(box.corner)[axis] -
                         position_of(middle)[axis];
    }
    return resampled(part, grid);
  }

  /// Adds the bead to `sum` and its brightness to `weight`, wherever the light is its own: within
  /// the field, and well nearer to it than to any other bead.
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
        const auto last = static_cast<double>(sides_of(field_.shape)[axis] - 1);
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

  /// A hot pixel, which is far above all four beside it, takes their mean. A bead's own axis is
  /// spared, since coarse pixels make it look the same.
  [[nodiscard]] float light_at(const Candidate& candidate, Point at) const {
    const auto light = [&](Index y, Index x) {
      return field_(at.z, std::clamp<Index>(y, 0, field_.shape.height - 1),
                    std::clamp<Index>(x, 0, field_.shape.width - 1)) -
             candidate.background;
    };
    const float own = light(at.y, at.x);
    const double excess = own - 6 * spots_.noise;
    if (excess <= 0 ||
        std::max(std::abs(at.y - candidate.peak.y), std::abs(at.x - candidate.peak.x)) < 2)
      return own;
    const std::array beside{light(at.y - 1, at.x), light(at.y + 1, at.x), light(at.y, at.x - 1),
                            light(at.y, at.x + 1)};
    if (excess <= 2 * std::ranges::max(beside)) return own;
    return std::accumulate(beside.begin(), beside.end(), 0.0F) / 4;
  }

  /// The centroid under a Gaussian window that follows it. Each round halves the error.
  [[nodiscard]] Lengths centre_of(const Candidate& candidate) const {
    constexpr int kRounds = 10;
    const Box box = box_around(candidate.peak, in_voxels({1.5, 1.5, 1.5}), field_.shape);
    Lengths centre = position_of(candidate.peak);
    for (int round = 0; round < kRounds; ++round) {
      double light = 0;
      Lengths moment{};
      for_each_point(box, [&](Point at) {
        const Lengths place = position_of(at);
        const double weight = std::max(light_at(candidate, at), 0.0F) *
                              std::exp2(-4 * squared_distance(place, centre, spots_.widths));
        light += weight;
        for (int axis = 0; axis < 3; ++axis) moment[axis] += weight * place[axis];
      });
      for (int axis = 0; light > 0 && axis < 3; ++axis) centre[axis] = moment[axis] / light;
    }
    return centre;
  }

  StackView field_;
  Spots spots_;
};

/// Beads too close to be told apart make one spot, whose shape is unlike the median's.
void mark_misfits(const std::vector<Candidate>& candidates) {
  // As shares of the median's energy. Two beads half a width apart differ from one by about this.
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
    // A dimmer bead is noisier.
    const double allowed = kTimesTypical * typical * std::max(brightness / values[b], 1.0);
    if (misfits[b] > std::max(allowed, kLeastMisfit * energy))
      candidates[b].bead->status = Bead::Status::clumped;
  }
}

Stack mean_of(const BeadField& field, const std::vector<Candidate>& kept, Shape shape,
              int threads) {
  Stack mean(shape);
  Stack weight(shape);
  double brightness = 0;
  for (const Candidate& candidate : kept) {
    field.add(candidate, mean.mutable_view(), weight.mutable_view());
    brightness += candidate.brightness;
  }
  // Where few beads were seen alone, there is more noise than light.
  std::ranges::transform(
      mean.view().samples(), weight.view().samples(), mean.mutable_view().data,
      [&](float sum, float seen) { return seen < brightness / 3 ? 0 : sum / seen; });
  // Clipping the noise of the dark voxels would leave a haze that can outweigh the bead.
  const double noise =
      field.spots().noise * std::sqrt(static_cast<double>(kept.size())) / brightness;
  remove_offset_and_noise(mean.mutable_view(), 0, noise, Team(threads));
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
  for (const Candidate& one : kept) {
    one.bead->widths = half_widths(one.core, middle_of(one.core.shape()));
  }

  result.samples = mean_of(beads, kept, shape.value_or(beads.shape_reaching(kWindow)), threads);
  if (shape) return result;
  const StackView mean = result.samples;
  std::vector<double> light;
  for (Index z = 0; z < mean.shape.depth; ++z) {
    light.push_back(total_light({mean.plane(z).data(), {1, mean.shape.height, mean.shape.width}}));
  }
  result.samples = trimmed(mean, light);
  set_light(result.samples.mutable_view(), 1);
  return result;
}

}  // namespace rldecon::psf
