#include "src/job/periodic_read.hpp"

#include <algorithm>

#include "src/core/geometry.hpp"

namespace rldecon::job {

void read_periodic(const io::Hyperstack& stack, io::Slot slot, Point corner, MutableStackView box) {
  const Shape whole = stack.dimensions().volume;
  for (Index z = 0; z < box.shape.depth; ++z) {
    Shape piece;
    for (Index y = 0; y < box.shape.height; y += piece.height) {
      for (Index x = 0; x < box.shape.width; x += piece.width) {
        const Point from{wrapped(corner.z + z, whole.depth), wrapped(corner.y + y, whole.height),
                         wrapped(corner.x + x, whole.width)};
        piece = {1, std::min(box.shape.height - y, whole.height - from.y),
                 std::min(box.shape.width - x, whole.width - from.x)};
        if (piece.width == box.shape.width) {
          stack.read_box(slot, from, {&box(z, y, 0), piece});
          continue;
        }
        Stack rows(piece);
        stack.read_box(slot, from, rows.mutable_view());
        for (Index row = 0; row < piece.height; ++row) {
          std::copy_n(&rows.view()(0, row, 0), piece.width, &box(z, y + row, x));
        }
      }
    }
  }
}

}  // namespace rldecon::job
