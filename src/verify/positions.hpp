#pragma once

#include "rldecon/stack.hpp"

namespace rldecon::verify {

/// Calls visit(point) for every position in `shape`, in row-major order.
template <class Visit>
void for_each_point(Shape shape, Visit visit) {
  for (Index z = 0; z < shape.depth; ++z) {
    for (Index y = 0; y < shape.height; ++y) {
      for (Index x = 0; x < shape.width; ++x) visit(Point{z, y, x});
    }
  }
}

constexpr Index index_in(Shape shape, Point at) {
  return (at.z * shape.height + at.y) * shape.width + at.x;
}

constexpr Point point_in(Shape shape, Index index) {
  return {index / shape.plane_size(), index / shape.width % shape.height, index % shape.width};
}

constexpr bool contains(Shape shape, Point at) {
  return at.z >= 0 && at.z < shape.depth && at.y >= 0 && at.y < shape.height && at.x >= 0 &&
         at.x < shape.width;
}

constexpr Index wrapped(Index position, Index size) {
  return position >= 0 && position < size ? position : (position % size + size) % size;
}

constexpr Point wrapped(Point at, Shape shape) {
  return {wrapped(at.z, shape.depth), wrapped(at.y, shape.height), wrapped(at.x, shape.width)};
}

constexpr Point moved(Point at, Point by) { return {at.z + by.z, at.y + by.y, at.x + by.x}; }
constexpr Point negated(Point at) { return {-at.z, -at.y, -at.x}; }
constexpr Point middle_of(Shape shape) {
  return {shape.depth / 2, shape.height / 2, shape.width / 2};
}

}  // namespace rldecon::verify
