#include "src/measure/psf_form.hpp"

#include <set>

#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/hot_pixels.hpp"
#include "src/measure/lenslets.hpp"

namespace rldecon::measure {
namespace {

/// Rings and haze are dimmer than this share of the peak, and most lenslets' spots brighter.
constexpr float kSpotShare = 0.25F;

bool is_one_spot(StackView plane, float peak) {
  // An ellipse fills three quarters of its box, and caustics or several spots far less.
  constexpr double kLeastFill = 0.5;
  const float floor = kSpotShare * peak;
  const Shape box = box_above(plane, floor)->shape;
  const Index lit = std::ranges::count_if(plane.samples(), [&](float v) { return v > floor; });
  return real(lit) >= kLeastFill * real(box.size());
}

double asymmetry_of(StackView plane, float peak) {
  const Point centre = centroid_above(plane, kSpotShare * peak);
  // That of a single pixel.
  double along_y = peak / 12;
  double along_x = peak / 12;
  for_each_point(*box_above(plane, kSpotShare * peak), [&](Point at) {
    along_y += plane(0, at.y, at.x) * std::pow(real(at.y - centre.y), 2);
    along_x += plane(0, at.y, at.x) * std::pow(real(at.x - centre.x), 2);
  });
  return std::abs(std::log(along_y / along_x)) / 2;
}

/// A plane without the hot pixels that a camera's noise makes likely.
Stack despiked_plane(const PlaneSource& psf, Index z) {
  Stack plane({1, psf.shape.height, psf.shape.width});
  psf.read(z, plane.mutable_view().samples());
  // A plan names these.
  for (float& value : plane.mutable_view().samples()) value = std::isfinite(value) ? value : 0;
  const std::span<const float> samples = plane.view().samples();
  if (const float level = psf_offset(samples); level > 0)
    remove_spikes(plane.mutable_view(), level);
  return plane;
}

}  // namespace

std::optional<Box> box_above(StackView stack, float floor) {
  const auto is_above = [floor](float value) { return !(std::abs(value) <= floor); };
  const Shape& shape = stack.shape;
  std::optional<Box> box;
  for (Index row = 0; row < shape.depth * shape.height; ++row) {
    const std::span<const float> samples = stack.samples().subspan(row * shape.width, shape.width);
    // Most rows are dark. This loop vectorises, and a search does not.
    int above = 0;
    for (const float value : samples) above += int{is_above(value)};
    if (above == 0) continue;
    const auto first = std::ranges::find_if(samples, is_above);
    const auto end = std::find_if(samples.rbegin(), samples.rend(), is_above).base();
    enclose(box, {{row / shape.height, row % shape.height, first - samples.begin()},
                  {1, 1, end - first}});
  }
  return box;
}

Point centroid_above(StackView image, float floor) {
  const std::optional<Box> box = box_above(image, floor);
  if (!box) return {};
  const auto above = [&](Point at) {
    return image(at.z, at.y, at.x) > floor ? image(at.z, at.y, at.x) : 0;
  };
  const auto [z, y, x] = centroid_of(*box, above).value_or(std::array<double, 3>{});
  return {std::llround(z), std::llround(y), std::llround(x)};
}

PlaneSource rolled(PlaneSource psf, Point shift) {
  if (shift == Point{}) return psf;
  psf.read = [read = psf.read, shape = psf.shape, shift](Index z, std::span<float> plane) {
    read(wrapped(z - shift.z, shape.depth), plane);
    std::rotate(plane.begin(), plane.begin() + wrapped(-shift.y, shape.height) * shape.width,
                plane.end());
    for (auto row = plane.begin(); row != plane.end(); row += shape.width)
      std::rotate(row, row + wrapped(-shift.x, shape.width), row + shape.width);
  };
  return psf;
}

bool has_spot_on_corner(StackView plane, float peak) {
  const auto [depth, height, width] = plane.shape;
  const float corner = plane(0, 0, 0);
  // Next to a spot's peak, there is more light than half-way to the next.
  const auto goes_on = [&](float far_end, float half_way) {
    return far_end > 2 * half_way && far_end > corner / 50 && far_end <= 2 * corner;
  };
  constexpr Index kShortestSide = 4;
  return std::min(height, width) >= kShortestSide && corner >= peak / 2 &&
         goes_on(plane(0, 0, width - 1), plane(0, 0, width / 2)) &&
         goes_on(plane(0, height - 1, 0), plane(0, height / 2, 0));
}

Stack spots_alone(StackView plane) {
  std::vector<float> sample = spread_sample(plane.samples(), kDarkSamples);
  const float median = quantile(sample, 0.5);
  Stack spots(plane);
  if (median > 0) remove_spikes(spots.mutable_view(), median);
  const float high = quantile(sample, 0.9);
  const float peak = std::ranges::max(spots.view().samples());
  const float level = median + std::min(4 * (high - median), (peak - median) / 10);
  for (float& value : spots.mutable_view().samples()) value = std::max(value - level, 0.0F);
  return spots;
}

PsfForm form_of(const PlaneSource& psf) {
  constexpr Index kMostSamples = Index{1} << 24;
  const Index depth = psf.shape.depth;
  const std::vector<Index> spread =
      spread_over(depth, std::max<Index>(kMostSamples / psf.shape.plane_size(), 1));
  std::set<Index> depths(spread.begin(), spread.end());
  depths.insert({0, (depth - 1) / 2, depth / 2, (depth + 1) / 2 % depth, depth - 1});

  std::vector<float> peaks(depth);
  float dark = INFINITY;
  Index focus = 0;
  for (const Index z : depths) {
    const Stack plane = despiked_plane(psf, z);
    dark = std::min(dark, psf_offset(plane.view().samples()));
    peaks[z] = std::ranges::max(plane.view().samples());
    if (peaks[z] > peaks[focus]) focus = z;
  }
  PsfForm form;
  Stack spots = spots_alone(despiked_plane(psf, focus));
  const float peak = std::ranges::max(spots.view().samples());
  if (peak <= 0 || peaks[focus] <= dark) return form;
  if (has_spot_on_corner(spots, peak)) {
    form.roll = middle_of(spots.shape());
    spots = read_all(rolled(planes_of(spots), form.roll));
  }
  // A hot pixel on one lenslet's spot may outshine all the others.
  form.has_lenslets = find_lenslets(spots, {}, {0}).has_value();
  form.has_one_spot = !form.has_lenslets && is_one_spot(spots, peak);
  if (form.has_one_spot) form.lateral_asymmetry = asymmetry_of(spots, peak);

  const auto share = [&](Index z) {
    return (peaks[wrapped(z, depth)] - dark) / (peaks[focus] - dark);
  };
  // A 3D spot on the first plane that goes on in the last.
  if (form.has_one_spot && depth > 3 && focus == 0 && share(-1) > 2 * share(depth / 2) &&
      share(-1) > 0.02F)
    form.roll.z = depth / 2;
  form.ends = std::max(share(-form.roll.z), share(-form.roll.z - 1));
  return form;
}

}  // namespace rldecon::measure
