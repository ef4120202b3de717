#pragma once

#include <algorithm>
#include <optional>

#include "rldecon/stack.hpp"

namespace rldecon {

inline Point operator+(Point a, Point b) { return {a.z + b.z, a.y + b.y, a.x + b.x}; }
inline Point operator-(Point a, Point b) { return {a.z - b.z, a.y - b.y, a.x - b.x}; }

/// Grows `box` to hold `more`, or sets it to that.
inline void enclose(std::optional<Box>& box, const Box& more) {
  const Box old = box.value_or(more);
  const auto along = [&](Index Point::*start, Index Shape::*length) {
    box->corner.*start = std::min(old.corner.*start, more.corner.*start);
    box->shape.*length =
        std::max(old.corner.*start + old.shape.*length, more.corner.*start + more.shape.*length) -
        box->corner.*start;
  };
  box = old;
  along(&Point::z, &Shape::depth);
  along(&Point::y, &Shape::height);
  along(&Point::x, &Shape::width);
}

/// Calls visit(point) for each point of `box`, in row-major order.
template <class Visit>
void for_each_point(const Box& box, const Visit& visit) {
  for (Index z = box.corner.z; z < box.corner.z + box.shape.depth; ++z) {
    for (Index y = box.corner.y; y < box.corner.y + box.shape.height; ++y) {
      for (Index x = box.corner.x; x < box.corner.x + box.shape.width; ++x) visit(Point{z, y, x});
    }
  }
}

}  // namespace rldecon
