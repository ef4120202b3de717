#pragma once

#include <array>
#include <cmath>

#include "src/base/arithmetic.hpp"
#include "src/base/box.hpp"

// Measuring and cropping the image of a point.
namespace rldecon::psf {

/// A length or a position along each of z, y and x.
using Lengths = std::array<double, 3>;

inline Lengths position_of(Point at) {
  return {static_cast<double>(at.z), static_cast<double>(at.y), static_cast<double>(at.x)};
}

/// The part of a stack of `shape` that lies within `reach` voxels of `centre` on each axis.
Box box_around(Point centre, const Lengths& reach, Shape shape);
/// The same for a centre that may lie outside. Nothing if no voxel is within reach.
inline std::optional<Box> part_within(Point centre, const Lengths& reach, Shape shape) {
  const Box box = box_around(centre, reach, shape);
  return std::ranges::min(axes_of(box.shape)) > 0 ? std::optional(box) : std::nullopt;
}

inline Point nearest_point(const Lengths& place) {
  return {std::llround(place[0]), std::llround(place[1]), std::llround(place[2])};
}

inline Stack cropped(StackView stack, const Box& box) {
  return stack_of(box, [&](Point at) { return stack(at.z, at.y, at.x); });
}

/// The full widths at half maximum along the three axes through `top`, in voxels. A width is 0 if
/// the stack ends before the spot has fallen to half its peak.
Lengths half_widths(StackView spot, Point top);

inline double total_light(StackView stack) { return sum_of(stack.samples()); }
/// Sets negative samples to 0, and scales the rest so that they sum to `light`.
void set_light(MutableStackView stack, double light);

/// Crops to the smallest box about the middle that has every voxel above a thousandth of the peak,
/// and 99% of the light of its planes. `light` holds each plane's total light, including what falls
/// outside `psf`.
Stack trimmed(StackView psf, std::span<const double> light);

}  // namespace rldecon::psf
