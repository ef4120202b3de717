#include "src/crosscheck/rearrange.hpp"

#include <algorithm>
#include <numeric>

#include "src/verify/positions.hpp"

namespace rldecon::crosscheck {
namespace {

/// Puts the sample at each point of `stack` at destination(point) in a stack of `shape`.
template <class Destination>
Stack scattered(StackView stack, Shape shape, Destination destination) {
  Stack result(shape);
  float* target = result.mutable_view().data;
  const float* source = stack.data;
  verify::for_each_point(
      stack.shape, [&](Point at) { target[verify::index_in(shape, destination(at))] = *source++; });
  return result;
}

std::array<Index, 3> sides_of(Shape shape) { return {shape.depth, shape.height, shape.width}; }

}  // namespace

Stack rolled(StackView stack, Point shift) {
  return scattered(stack, stack.shape, [&](Point at) {
    return verify::wrapped(verify::moved(at, shift), stack.shape);
  });
}

Stack transposed(StackView stack, std::array<int, 3> order) {
  const std::array sides = sides_of(stack.shape);
  return scattered(stack, {sides[order[0]], sides[order[1]], sides[order[2]]}, [&](Point at) {
    const std::array position{at.z, at.y, at.x};
    return Point{position[order[0]], position[order[1]], position[order[2]]};
  });
}

Stack planes_reversed(StackView stack) {
  const Shape shape = stack.shape;
  return scattered(stack, shape, [&](Point at) {
    return Point{at.z, shape.height - 1 - at.y, shape.width - 1 - at.x};
  });
}

Stack depths_reversed(StackView stack) {
  return scattered(stack, stack.shape, [&](Point at) {
    return Point{stack.shape.depth - 1 - at.z, at.y, at.x};
  });
}

Stack planes_normalized(StackView stack) {
  Stack result(stack);
  for (Index z = 0; z < stack.shape.depth; ++z) {
    const std::span<float> plane = result.mutable_view().plane(z);
    const double sum = std::accumulate(plane.begin(), plane.end(), 0.0);
    if (sum == 0) continue;
    for (float& value : plane) value = static_cast<float>(value / sum);
  }
  return result;
}

bool same_sides(Shape a, Shape b) { return std::ranges::is_permutation(sides_of(a), sides_of(b)); }

}  // namespace rldecon::crosscheck
