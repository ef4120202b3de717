#include "src/psf/bead_finding.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"
#include "src/measure/dark_level.hpp"
#include "src/measure/noise.hpp"

namespace rldecon::psf {
namespace {

struct Maximum {
  Point at;
  float height = 0;
  Lengths widths{};
};

/// Replaces each sample by filter(before, itself, after) along an axis. The ends are mirrored.
template <class Filter>
void filter_along(MutableStackView stack, int axis, const Filter& filter) {
  const Index side = axes_of(stack.shape)[axis];
  if (side == 1) return;
  const Index inner = axis == 0 ? stack.shape.plane_size() : axis == 1 ? stack.shape.width : 1;
  std::vector<float> before(inner);
  for (float* line = stack.data; line < stack.data + stack.shape.size(); line += side * inner) {
    std::copy_n(line + inner, inner, before.begin());
    for (Index i = 0; i < side; ++i) {
      float* own = line + i * inner;
      const float* after = i + 1 < side ? own + inner : before.data();
      for (Index j = 0; j < inner; ++j) {
        const float filtered = filter(before[j], own[j], after[j]);
        before[j] = own[j];
        own[j] = filtered;
      }
    }
  }
}

/// Splits the field into tiles in y and x, and subtracts each tile's own background. Returns the
/// noise at the median of those.
double flatten(MutableStackView field) {
  // A tile is far wider than a bead, and narrow enough that its illumination is nearly even.
  constexpr Index kSide = 48;
  const Index rows = divide_rounding_up(field.shape.height, kSide);
  const Index columns = divide_rounding_up(field.shape.width, kSide);
  const measure::Noise noise = measure::measure_noise(planes_of(field));
  std::vector<double> levels;
  for_each_point({{}, {1, rows, columns}}, [&, shape = field.shape](Point tile) {
    const Point corner{0, shape.height * tile.y / rows, shape.width * tile.x / columns};
    const Box box{corner,
                  {shape.depth, shape.height * (tile.y + 1) / rows - corner.y,
                   shape.width * (tile.x + 1) / columns - corner.x}};
    const Stack part = cropped(field, box);
    const std::span<const float> samples = part.view().samples();
    const float level = measure::psf_offset(samples);
    levels.push_back(level);
    for_each_point(box, [&](Point at) { field(at.z, at.y, at.x) -= level; });
  });
  return noise.deviation_at(median_of(levels));
}

/// Returns the local maxima above `floor`, highest first.
std::vector<Maximum> maxima_above(StackView image, float floor) {
  std::vector<Maximum> maxima;
  for_each_point({{}, image.shape}, [&](Point at) {
    const float& height = image(at.z, at.y, at.x);
    if (height <= floor) return;
    bool highest = true;
    for_each_point(box_around(at, {1, 1, 1}, image.shape), [&](Point near) {
      const float& other = image(near.z, near.y, near.x);
      highest = highest && (other < height || (other == height && &other >= &height));
    });
    if (highest) maxima.push_back({at, height});
  });
  std::ranges::stable_sort(maxima, std::greater(), &Maximum::height);
  // The count is capped because each maximum is later compared with every other. An image with more
  // maxima than this does not show separate beads.
  constexpr std::size_t kMost = 20000;
  maxima.resize(std::min(maxima.size(), kMost));
  return maxima;
}

/// Whether `lobe` is a side lobe or a ring of `spot`. Even with strong aberration, their heights
/// stay under this inverse square of the distance.
bool is_part_of(const Maximum& lobe, const Maximum& spot) {
  const double squared = squared_distance(position_of(lobe.at), position_of(spot.at), spot.widths);
  return squared < 0.5 || lobe.height < spot.height * std::min(3 / squared, 0.5);
}

/// The median height, with each spot weighted by the square root of its height. Neither one bright
/// clump nor many faint specks can then move it far.
float typical_height(const std::vector<Maximum>& spots) {
  double rest = 0;
  for (const Maximum& spot : spots) rest += std::sqrt(spot.height) / 2;
  return std::ranges::find_if(
             spots, [&](const Maximum& spot) { return (rest -= std::sqrt(spot.height)) < 0; })
      ->height;
}

}  // namespace

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

Spots find_spots(StackView field) {
  Stack copy(field);
  const MutableStackView smooth = copy.mutable_view();
  Spots found{.noise = flatten(smooth)};
  const auto median = [](float a, float b, float c) {
    return std::clamp(b, std::min(a, c), std::max(a, c));
  };
  const auto blur = [](float a, float b, float c) { return (a + 2 * b + c) / 4; };
  for (const int axis : {1, 2}) filter_along(smooth, axis, median);
  for (const int axis : {0, 1, 2}) filter_along(smooth, axis, blur);

  // Smoothing leaves under a third of the noise, so this floor is at least nine standard
  // deviations.
  const float floor = std::max(
      {static_cast<float>(3 * found.noise), 0.0F, 0.005F * std::ranges::max(smooth.samples())});
  std::vector<Maximum> spots;
  for (Maximum& maximum : maxima_above(smooth, floor)) {
    if (std::ranges::any_of(spots, [&](const Maximum& spot) { return is_part_of(maximum, spot); }))
      continue;
    maximum.widths = half_widths(smooth, maximum.at);
    // A spot that is cut by a face of the stack has a measured width of 0 on that axis. No smoothed
    // spot is really narrower than 2 voxels.
    for (double& width : maximum.widths) width = std::max(width, 2.0);
    spots.push_back(maximum);
  }
  if (spots.empty()) return found;

  const float faintest = typical_height(spots) / 5;
  std::erase_if(spots, [&](const Maximum& spot) { return spot.height < faintest; });
  for (const Maximum& spot : spots) found.peaks.push_back(spot.at);
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> widths;
    widths.reserve(spots.size());
    for (const Maximum& spot : spots) widths.push_back(spot.widths[axis]);
    found.widths[axis] = median_of(widths);
  }
  return found;
}

}  // namespace rldecon::psf
