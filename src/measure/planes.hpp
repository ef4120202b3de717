#pragma once

#include <algorithm>
#include <cmath>

#include "src/base/arithmetic.hpp"

// Throughout this folder, a pixel that is NaN is masked, and no measure counts it.
namespace rldecon::measure {

inline double real(Index value) { return static_cast<double>(value); }

struct Position {
  double y = 0;
  double x = 0;

  Position operator+(Position other) const { return {y + other.y, x + other.x}; }
  Position operator-(Position other) const { return {y - other.y, x - other.x}; }
  Position operator*(double factor) const { return {y * factor, x * factor}; }
  [[nodiscard]] double length() const { return std::sqrt(y * y + x * x); }
};

/// The centre of the pixels that `binned` puts into the bin at `place`, and the reverse.
inline Position unbinned(Position place, Index bin) {
  return (place + Position{0.5, 0.5}) * real(bin) - Position{0.5, 0.5};
}
inline Position in_bins(Position place, Index bin) {
  return (place + Position{0.5, 0.5}) * (1 / real(bin)) - Position{0.5, 0.5};
}

/// As a camera writes them.
inline bool has_whole_counts(StackView image) {
  return std::ranges::all_of(image.samples(),
                             [](float v) { return std::isnan(v) || v == std::trunc(v); });
}

/// Calls visit(z, plane) for up to `most` planes, in order.
template <class Visit>
void visit_planes(const PlaneSource& source, Index most, const Visit& visit) {
  Stack plane({1, source.shape.height, source.shape.width});
  for (const Index z : spread_over(source.shape.depth, most)) {
    source.read(z, plane.mutable_view().samples());
    visit(z, plane.view());
  }
}

/// The sum of each `bin` x `bin` pixels of an image, or NaN if all are masked. The mean of the
/// others stands in for a masked pixel. Pixels that are left over at the far edges are dropped.
Stack binned(StackView image, Index bin);

}  // namespace rldecon::measure
