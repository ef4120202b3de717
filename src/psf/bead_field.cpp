#include "src/psf/bead_field.hpp"

#include "src/measure/hot_pixels.hpp"
#include "src/psf/resample.hpp"

namespace rldecon::psf {
namespace {

// These are distances from a bead, in units of a spot's widths.
/// The reach of the bead's core, which must lie within the field.
constexpr Lengths kCore{1, 1.5, 1.5};
/// A bead counts as clumped if another is nearer than this.
constexpr double kLeastApart = 3;
/// The bead's background is measured in its own plane, out to this distance.
constexpr Lengths kSurroundings{0.3, 12, 12};

/// In voxels, the room that interpolation needs around a window.
constexpr Index kMargin = 4;

Shape shape_of_reach(const Lengths& reach) {
  const Point most = nearest_point(reach);
  return {2 * most.z + 1, 2 * most.y + 1, 2 * most.x + 1};
}

}  // namespace

Lengths BeadField::in_voxels(Lengths widths) const {
  std::ranges::transform(widths, spots_.widths, widths.begin(), std::multiplies());
  if (field_.shape.depth == 1) widths[0] = 0;
  return widths;
}

Lengths BeadField::with_lean(const Lengths& widths) const {
  Lengths reach = in_voxels(widths);
  for (const int axis : {1, 2}) reach[axis] += std::abs(spots_.lean[axis]) * reach[0];
  return reach;
}

Shape BeadField::shape_reaching(const Lengths& widths) const {
  return shape_of_reach(in_voxels(widths));
}

Bead::Status BeadField::status_of(Point peak, std::optional<float> saturation) const {
  const Box core = box_around(peak, with_lean(kCore), field_.shape);
  if (saturation && std::ranges::max(cropped(field_, core).view().samples()) >= *saturation)
    return Bead::Status::saturated;
  if (!neighbours(peak, kLeastApart).empty()) return Bead::Status::clumped;
  return core.shape == shape_of_reach(with_lean(kCore)) ? Bead::Status::kept : Bead::Status::cut;
}

Candidate BeadField::measured(Bead& bead, Point peak, Index depth) const {
  const Index reach = std::max(depth, shape_reaching(kWindow).depth) / 2 + 2 * kMargin;
  Candidate candidate{
      &bead, peak,
      background_of(field_, surroundings(peak), drift_around(field_, spots_, peak, reach))};
  bead.position = centre_of(candidate);
  candidate.core = aligned(candidate, bead.position, shape_reaching(kCore));
  candidate.brightness = total_light(candidate.core);
  for (float& value : candidate.core.mutable_view().samples()) {
    value = static_cast<float>(value / candidate.brightness);
  }
  return candidate;
}

// Each plane is shifted first. Between the planes of a leaning bead, interpolation would find two
// spots where there is one.
Stack BeadField::aligned(const Candidate& candidate, const Lengths& centre, Shape shape) const {
  const Lengths middle = position_of(middle_of(shape));
  const Index first = std::llround(centre[0] - middle[0]) - kMargin;
  Stack planes({shape.depth + 2 * kMargin, shape.height, shape.width});
  for (Index z = 0; z < planes.shape().depth; ++z) {
    const Lengths axis = leaned(centre, static_cast<double>(first + z) - centre[0], spots_.lean);
    const std::optional<Box> box = part_within(
        nearest_point(axis), {0, middle[1] + kMargin, middle[2] + kMargin}, field_.shape);
    if (!box) continue;
    Grid grid{{1, shape.height, shape.width}};
    for (const int i : {1, 2}) grid.first[i] = axis[i] - position_of(box->corner)[i] - middle[i];
    const Stack plane =
        resampled(stack_of(*box, [&](Point at) { return light_at(candidate, at); }), grid);
    std::ranges::copy(plane.view().samples(), planes.mutable_view().plane(z).begin());
  }
  return resampled(planes, {shape, {centre[0] - middle[0] - static_cast<double>(first), 0, 0}});
}

void BeadField::add(const Candidate& candidate, const Lengths& centre, MutableStackView sum,
                    MutableStackView weight) const {
  constexpr double kNearer = 1.5;
  const Lengths middle = position_of(middle_of(sum.shape));
  const std::vector<Lengths> others = neighbours(
      candidate.peak, (1 + kNearer) * std::sqrt(squared_distance(middle, {}, spots_.widths, {})));
  const Stack window = aligned(candidate, centre, sum.shape);
  for_each_point({{}, sum.shape}, [&](Point at) {
    Lengths place = leaned(centre, static_cast<double>(at.z) - middle[0], spots_.lean);
    for (int axis = 0; axis < 3; ++axis) {
      if (axis > 0) place[axis] += position_of(at)[axis] - middle[axis];
      const auto last = static_cast<double>(axes_of(field_.shape)[axis] - 1);
      if (place[axis] < 0 || place[axis] > last) return;
    }
    const double least = kNearer * kNearer * spots_.squared(place, candidate.bead->position);
    for (const Lengths& other : others) {
      if (spots_.squared(place, other) < least) return;
    }
    sum(at.z, at.y, at.x) += window.view()(at.z, at.y, at.x);
    weight(at.z, at.y, at.x) += static_cast<float>(candidate.brightness);
  });
}

std::vector<Lengths> BeadField::neighbours(Point peak, double within) const {
  std::vector<Lengths> found;
  for (const Point& other : spots_.peaks) {
    const double squared = spots_.squared(position_of(peak), position_of(other));
    if (other != peak && squared < within * within) found.push_back(position_of(other));
  }
  return found;
}

/// Returns the points at which to measure a bead's background. The nearest quarter is left out,
/// because the bead's own rings light it.
std::vector<Point> BeadField::surroundings(Point peak) const {
  std::vector<Point> places;
  for_each_point(box_around(peak, in_voxels(kSurroundings), field_.shape),
                 [&](Point at) { places.push_back(at); });
  std::ranges::stable_sort(places, std::greater(), [&](Point at) {
    return spots_.squared(position_of(at), position_of(peak));
  });
  places.resize(places.size() - places.size() / 4);
  return places;
}

/// Returns the light above the background, with its neighbours' in place of a hot pixel's. Pixels
/// on or next to the bead's axis are never replaced, because with coarse pixels the bead itself
/// looks like a hot pixel.
float BeadField::light_at(const Candidate& candidate, Point at) const {
  const Point axis = nearest_point(leaned(
      position_of(candidate.peak), static_cast<double>(at.z - candidate.peak.z), spots_.lean));
  const Index off_axis = std::max(std::abs(at.y - axis.y), std::abs(at.x - axis.x));
  const measure::Noise noise{candidate.background.at(at), spots_.noise * spots_.noise};
  const float own = field_(at.z, at.y, at.x);
  return (off_axis < 2 ? own : measure::without_spike(field_, at, noise)) -
         static_cast<float>(noise.level);
}

/// Finds the centroid under a Gaussian window, and moves the window there for the next round.
/// Each round halves the error.
Lengths BeadField::centre_of(const Candidate& candidate) const {
  constexpr int kRounds = 10;
  const Box box = box_around(candidate.peak, with_lean({1.5, 1.5, 1.5}), field_.shape);
  Lengths centre = position_of(candidate.peak);
  for (int round = 0; round < kRounds; ++round) {
    const auto windowed = [&](Point at) {
      return light_at(candidate, at) * std::exp2(-4 * spots_.squared(position_of(at), centre));
    };
    centre = centroid_of(box, windowed).value_or(centre);
  }
  return centre;
}

}  // namespace rldecon::psf
