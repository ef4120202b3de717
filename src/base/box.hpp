#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "rldecon/stack.hpp"

namespace rldecon {

inline Point operator+(Point a, Point b) { return {a.z + b.z, a.y + b.y, a.x + b.x}; }
inline Point operator-(Point a, Point b) { return {a.z - b.z, a.y - b.y, a.x - b.x}; }
inline Point operator-(Point at) { return Point{} - at; }
inline std::string to_string(Point at) { return to_string(Shape{at.z, at.y, at.x}); }

inline std::array<Index, 3> axes_of(Shape size) { return {size.depth, size.height, size.width}; }
inline std::array<Index, 3> axes_of(Point at) { return {at.z, at.y, at.x}; }
inline Point middle_of(Shape shape) { return {shape.depth / 2, shape.height / 2, shape.width / 2}; }

/// The position of a row-major index.
inline Point point_in(Shape shape, Index index) {
  return {index / shape.plane_size(), index / shape.width % shape.height, index % shape.width};
}

inline bool lies_in(Shape shape, Point at) {
  return std::min({at.z, at.y, at.x}) >= 0 && at.z < shape.depth && at.y < shape.height &&
         at.x < shape.width;
}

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

/// A stack of the box's shape that holds value(point) for each of its points.
template <class Value>
Stack stack_of(const Box& box, const Value& value) {
  Stack stack(box.shape);
  float* next = stack.mutable_view().data;
  for_each_point(box, [&](Point at) { *next++ = static_cast<float>(value(at)); });
  return stack;
}

/// The z, y and x of the centroid of the positive weights in `box`, or nothing if there are none.
template <class Weight>
std::optional<std::array<double, 3>> centroid_of(const Box& box, const Weight& weight_at) {
  double total = 0;
  std::array<double, 3> moment{};
  for_each_point(box, [&](Point at) {
    const double weight = std::max<double>(weight_at(at), 0);
    total += weight;
    for (int i = 0; i < 3; ++i) moment[i] += weight * static_cast<double>(axes_of(at)[i]);
  });
  if (total == 0) return std::nullopt;
  return std::array{moment[0] / total, moment[1] / total, moment[2] / total};
}

}  // namespace rldecon
