#pragma once

#include <array>

#include "rldecon/stack.hpp"

// Measuring and cropping the image of a point.
namespace rldecon::psf {

/// A length or a position along each of z, y and x.
using Lengths = std::array<double, 3>;

inline std::array<Index, 3> sides_of(Shape shape) {
  return {shape.depth, shape.height, shape.width};
}
inline Lengths position_of(Point at) {
  return {static_cast<double>(at.z), static_cast<double>(at.y), static_cast<double>(at.x)};
}
inline Point middle_of(Shape shape) { return {shape.depth / 2, shape.height / 2, shape.width / 2}; }

/// The part of a stack of `shape` that lies within `reach` voxels of `centre` on each axis.
Box box_around(Point centre, const Lengths& reach, Shape shape);

/// The full widths at half maximum along the three axes through `top`, in voxels. A width is 0 if
/// the stack ends before the spot has fallen to half its peak.
Lengths half_widths(StackView spot, Point top);

double total_light(StackView stack);
/// Sets negative samples to 0, and scales the rest so that they sum to `light`.
void set_light(MutableStackView stack, double light);

/// Crops to the smallest box about the middle that has every voxel above a thousandth of the peak,
/// and 99% of the light of its planes. `light` holds each plane's total light, including what falls
/// outside `psf`.
Stack trimmed(StackView psf, std::span<const double> light);

}  // namespace rldecon::psf
