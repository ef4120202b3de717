#include "src/psf/beads.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/psf/bead_field.hpp"
#include "src/psf/resample.hpp"
#include "src/solver/psf_cleaning.hpp"

namespace rldecon::psf {
namespace {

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
                    const Lengths& shift, int threads) {
  Stack mean(shape);
  Stack weight(shape);
  double brightness = 0;
  for (const Candidate& candidate : kept) {
    Lengths centre{};
    std::ranges::transform(candidate.bead->position, shift, centre.begin(), std::minus());
    field.add(candidate, centre, mean.mutable_view(), weight.mutable_view());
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

/// The median distance from the beads of another channel to the same beads in this one, if at least
/// half of the fewer have a partner.
std::optional<Lengths> shift_from(std::span<const Bead> reference,
                                  const std::vector<Candidate>& kept, const Spots& spots) {
  constexpr double kMostWidths = 2.5;
  std::array<std::vector<double>, 3> shifts;
  std::size_t count = 0;
  for (const Bead& other : reference) {
    if (other.status != Bead::Status::kept) continue;
    ++count;
    const auto distance = [&](const Candidate& one) {
      return spots.squared(one.bead->position, other.position);
    };
    const Candidate& nearest = *std::ranges::min_element(kept, {}, distance);
    if (distance(nearest) > kMostWidths * kMostWidths) continue;
    for (int axis = 0; axis < 3; ++axis)
      shifts[axis].push_back(nearest.bead->position[axis] - other.position[axis]);
  }
  if (count == 0 || 2 * shifts[0].size() < std::min(count, kept.size())) return std::nullopt;
  return Lengths{median_of(shifts[0]), median_of(shifts[1]), median_of(shifts[2])};
}

/// Every plane of a widefield PSF has the same light, so a trend in it is the beads' bleaching.
/// Divides that out, and returns the share that was lost from one plane to the next. In a PSF that
/// fades along z, bleaching looks like a shift and does no harm.
double undo_bleaching(MutableStackView psf, double axial_width) {
  // Noise and the window's sides take light from planes far from the focus, but add to none.
  constexpr double kLeastKept = 0.75;
  constexpr double kLeastExcess = 1.03;
  const Index middle = psf.shape.depth / 2;
  const auto light = [&](Index k) {
    return sum_of(StackView(psf).plane(middle + k)) / sum_of(StackView(psf).plane(middle));
  };
  // One plane is moved by a pixel, so that noise adds nothing to a plane's overlap with itself.
  const auto overlap = [&](Index one, Index other) {
    const std::span<const float> plane = psf.plane(middle + one);
    return std::inner_product(plane.begin() + 1, plane.end(), psf.plane(middle + other).begin(),
                              0.0);
  };
  double moment = 0;
  double likeness = 0;
  double squares = 0;
  double most = 0;
  Index k = 1;
  for (; middle + k < psf.shape.depth && light(k) * light(-k) > kLeastKept * kLeastKept; ++k) {
    moment += static_cast<double>(k) * std::log(light(k) / light(-k));
    likeness += overlap(k, -k) / std::sqrt(overlap(k, k) * overlap(-k, -k));
    squares += static_cast<double>(2 * k * k);
    most = std::max({most, light(k), light(-k)});
  }
  if (static_cast<double>(k) <= axial_width || most < kLeastExcess) return 0;
  // Spherical aberration spreads the light on one side of the focus, where more of it is then lost.
  // Bleaching leaves the two sides the same shape.
  constexpr double kLeastLikeness = 0.95;
  if (!(likeness >= kLeastLikeness * static_cast<double>(k - 1))) return 0;
  const double rate = moment / squares;
  if (std::exp(std::abs(rate) * static_cast<double>(k)) < kLeastExcess) return 0;
  for (Index z = 0; z < psf.shape.depth; ++z) {
    const auto factor = static_cast<float>(std::exp(rate * static_cast<double>(middle - z)));
    for (float& value : psf.plane(z)) value *= factor;
  }
  return -std::expm1(rate);
}

/// How many planes on either side of the beads a PSF takes from a stack of `depth`. Beyond a face
/// it would be empty, so it ends at the nearer one, unless that loses much of the other side.
Index planes_on_each_side(const std::vector<Candidate>& kept, double shift, Index depth,
                          Index wanted) {
  std::vector<double> places;
  places.reserve(kept.size());
  for (const Candidate& one : kept) places.push_back(one.bead->position[0] - shift);
  const double before = median_of(places);
  const auto near = static_cast<Index>(std::min(before, static_cast<double>(depth - 1) - before));
  return 4 * near >= 3 * std::min(wanted, depth - 2 - near) ? std::min(near, wanted) : wanted;
}

/// Gives an upright PSF the lean that the beads had, in a stack of `shape`.
Stack skewed(StackView upright, const Lengths& lean, Shape shape) {
  Stack result(shape);
  const Lengths corner = position_of(middle_of(upright.shape) - middle_of(shape));
  for (Index z = 0; z < shape.depth; ++z) {
    Lengths first = leaned(corner, static_cast<double>(middle_of(shape).z - z), lean);
    first[0] = 0;
    const Stack plane =
        resampled({upright.plane(z).data(), {1, upright.shape.height, upright.shape.width}},
                  {{1, shape.height, shape.width}, first});
    std::ranges::copy(plane.view().samples(), result.mutable_view().plane(z).begin());
  }
  return result;
}

}  // namespace

BeadPsf average_beads(StackView field, std::optional<float> saturation, std::optional<Shape> shape,
                      std::span<const Bead> reference, int threads) {
  const BeadField beads(field);
  const Lengths& lean = beads.spots().lean;
  Shape window = shape.value_or(beads.shape_reaching(kWindow));
  BeadPsf result{.lean = lean};
  result.beads.reserve(beads.spots().peaks.size());  // Candidates point into it.
  std::vector<Candidate> kept;
  for (const Point& peak : beads.spots().peaks) {
    result.beads.push_back({beads.status_of(peak, saturation), position_of(peak)});
    Bead& bead = result.beads.back();
    if (bead.status != Bead::Status::kept) continue;
    Candidate candidate = beads.measured(bead, peak, window.depth);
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
    position = leaned(position, offset[0], lean);
    for (const int axis : {1, 2}) position[axis] += offset[axis];
    one.bead->widths =
        half_widths(beads.aligned(one, position, one.core.shape()), middle_of(one.core.shape()));
  }

  result.shift = shift_from(reference, kept, beads.spots());
  const Lengths shift = result.shift.value_or(Lengths{});
  if (!shape)
    window.depth = 2 * planes_on_each_side(kept, shift[0], field.shape.depth, window.depth / 2) + 1;
  Stack upright = weighted_mean(beads, kept, window, shift, threads);
  result.bleaching = undo_bleaching(upright.mutable_view(), beads.spots().widths[0]);
  if (!shape) {
    const Point end = nearest_point(leaned({}, static_cast<double>(middle_of(window).z), lean));
    window.height += 2 * std::abs(end.y);
    window.width += 2 * std::abs(end.x);
  }
  result.samples = skewed(upright, lean, window);
  set_light(result.samples.mutable_view(), 1);
  if (shape) return result;
  const StackView mean = result.samples;
  std::vector<double> light;
  for (Index z = 0; z < mean.shape.depth; ++z) light.push_back(sum_of(mean.plane(z)));
  result.samples = trimmed(mean, light);
  set_light(result.samples.mutable_view(), 1);
  return result;
}

}  // namespace rldecon::psf
