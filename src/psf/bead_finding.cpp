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

/// Replaces each sample by filter(before, itself, after) along y or x. The ends are mirrored.
template <class Filter>
void filter_along(MutableStackView stack, int axis, const Filter& filter) {
  const Index side = axes_of(stack.shape)[axis];
  if (side == 1) return;
  const Index inner = axis == 1 ? stack.shape.width : 1;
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

/// Splits the field into tiles in y and x, and subtracts each plane's and each tile's own
/// background. Returns the noise at the median of those.
double flatten(MutableStackView field) {
  // A tile is far wider than a bead, and narrow enough that its illumination is nearly even.
  constexpr Index kSide = 48;
  const Index rows = divide_rounding_up(field.shape.height, kSide);
  const Index columns = divide_rounding_up(field.shape.width, kSide);
  const measure::Noise noise = measure::measure_noise(planes_of(field));
  std::vector<double> planes;
  for (Index z = 0; z < field.shape.depth; ++z) {
    const float level = measure::psf_offset(field.plane(z));
    planes.push_back(level);
    for (float& value : field.plane(z)) value -= level;
  }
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
  return noise.deviation_at(median_of(planes) + median_of(levels));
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

/// How far a bead is looked for from one plane to the next, in pixels.
constexpr double kMostLean = 12;

/// The brightest place in a plane near `near`, between the pixels, and its height.
std::pair<Lengths, float> top_near(StackView image, Point near) {
  const auto value = [&](Point at) {
    return lies_in(image.shape, at) ? image(at.z, at.y, at.x) : 0;
  };
  Point top = near;
  for_each_point(box_around(near, {0, kMostLean, kMostLean}, image.shape),
                 [&](Point at) { top = value(at) > value(top) ? at : top; });
  Lengths place = position_of(top);
  for (const int axis : {1, 2}) {
    const Point step{0, 2 - axis, axis - 1};
    const double curvature = 2 * value(top) - value(top - step) - value(top + step);
    if (curvature > 0)
      place[axis] +=
          std::clamp((value(top + step) - value(top - step)) / (2 * curvature), -0.5, 0.5);
  }
  return {place, value(top)};
}

/// How one spot moves from plane to plane, if it does so steadily.
std::optional<Lengths> lean_of(StackView image, const Maximum& spot) {
  const Lengths centre = top_near(image, spot.at).first;
  std::array<Lengths, 2> ends{centre, centre};
  for (const Index side : {0, 1}) {
    for (Index planes = 1;; ++planes) {
      const Point next = nearest_point(ends[side]) + Point{2 * side - 1, 0, 0};
      if (!lies_in(image.shape, next)) break;
      const auto [place, height] = top_near(image, next);
      // With a coarse step, even the next plane is below half of the peak.
      if (height < spot.height / (planes == 1 ? 10 : 2)) break;
      ends[side] = place;
    }
    if (ends[side] == centre) return std::nullopt;
  }
  const double span = ends[1][0] - ends[0][0];
  const Lengths lean{0, (ends[1][1] - ends[0][1]) / span, (ends[1][2] - ends[0][2]) / span};
  const Lengths widths = half_widths(image, spot.at);
  const double width = std::max({widths[1], widths[2], 2.0});
  const Lengths level = leaned(ends[0], centre[0] - ends[0][0], lean);
  if (std::hypot(level[1] - centre[1], level[2] - centre[2]) > width / 2) return std::nullopt;
  return std::hypot(lean[1], lean[2]) * span < width / 2 ? Lengths{} : lean;
}

/// The median over the brightest spots.
Lengths common_lean(StackView image, float floor) {
  constexpr std::size_t kSpots = 40;
  std::vector<Point> tried;
  std::vector<double> y;
  std::vector<double> x;
  for (const Maximum& spot :
       maxima_above(image, std::max(floor, std::ranges::max(image.samples()) / 10))) {
    const auto is_near = [&](Point other) {
      return std::hypot(other.y - spot.at.y, other.x - spot.at.x) < kMostLean;
    };
    if (tried.size() == kSpots || std::ranges::any_of(tried, is_near)) continue;
    tried.push_back(spot.at);
    if (const std::optional<Lengths> lean = lean_of(image, spot)) {
      y.push_back((*lean)[1]);
      x.push_back((*lean)[2]);
    }
  }
  return y.empty() ? Lengths{} : Lengths{0, median_of(y), median_of(x)};
}

/// Blurs along z, following the lean to the nearest pixel. The ends are mirrored.
void blur_along_lean(MutableStackView image, const Lengths& lean) {
  const auto [depth, height, width] = image.shape;
  const Point step = nearest_point(lean);
  const Shape flat{1, height, width};
  Stack before;
  for (Index z = 0; z < depth; ++z) {
    Stack own(StackView{image.plane(z).data(), flat});
    const auto shifted = [&](const float* plane, Point at) {
      return lies_in(flat, at) ? plane[at.y * flat.width + at.x] : 0;
    };
    const bool has_next = z + 1 < depth;
    for_each_point({{}, flat}, [&](Point at) {
      const float next = has_next ? shifted(image.plane(z + 1).data(), at + step) : 0;
      const float last = z > 0 ? shifted(before.view().data, at - step) : next;
      image(z, at.y, at.x) = (last + 2 * image(z, at.y, at.x) + (has_next ? next : last)) / 4;
    });
    before = std::move(own);
  }
}

/// As half_widths, with that along z taken along the lean.
Lengths leaning_widths(StackView image, Point top, const Lengths& lean) {
  const Stack axis = stack_of({{}, {image.shape.depth, 1, 1}}, [&](Point plane) {
    const Point at =
        nearest_point(leaned(position_of(top), static_cast<double>(plane.z - top.z), lean));
    return lies_in(image.shape, at) ? image(at.z, at.y, at.x) : 0;
  });
  Lengths widths = half_widths(image, top);
  widths[0] = half_widths(axis, {top.z, 0, 0})[0];
  return widths;
}

/// Whether `lobe` is a side lobe or a ring of `spot`. Even with strong aberration, their heights
/// stay under this inverse square of the distance.
bool is_part_of(const Maximum& lobe, const Maximum& spot, const Lengths& lean) {
  const double squared =
      squared_distance(position_of(lobe.at), position_of(spot.at), spot.widths, lean);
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

Spots find_spots(StackView field, double least_height) {
  Stack copy(field);
  const MutableStackView smooth = copy.mutable_view();
  Spots found{.noise = flatten(smooth)};
  const auto median = [](float a, float b, float c) {
    return std::clamp(b, std::min(a, c), std::max(a, c));
  };
  const auto blur = [](float a, float b, float c) { return (a + 2 * b + c) / 4; };
  for (const int axis : {1, 2}) filter_along(smooth, axis, median);
  for (const int axis : {1, 2}) filter_along(smooth, axis, blur);
  if (field.shape.depth > 1) {
    found.lean = common_lean(smooth, static_cast<float>(3 * found.noise));
    blur_along_lean(smooth, found.lean);
  }

  const float floor = std::max({static_cast<float>(least_height * found.noise), 0.0F,
                                0.005F * std::ranges::max(smooth.samples())});
  std::vector<Maximum> spots;
  for (Maximum& maximum : maxima_above(smooth, floor)) {
    if (std::ranges::any_of(
            spots, [&](const Maximum& spot) { return is_part_of(maximum, spot, found.lean); }))
      continue;
    maximum.widths = leaning_widths(smooth, maximum.at, found.lean);
    // A spot that is cut by a face of the stack has a measured width of 0 on that axis. No smoothed
    // spot is really narrower than 2 voxels.
    for (double& width : maximum.widths) width = std::max(width, 2.0);
    spots.push_back(maximum);
  }
  if (spots.empty()) return found;

  const float faintest = typical_height(spots) / 5;
  for (const Maximum& spot : spots)
    (spot.height < faintest ? found.faint_peaks : found.peaks).push_back(spot.at);
  spots.resize(found.peaks.size());
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> widths;
    widths.reserve(spots.size());
    for (const Maximum& spot : spots) widths.push_back(spot.widths[axis]);
    found.widths[axis] = median_of(widths);
  }
  return found;
}

}  // namespace rldecon::psf
