#pragma once

#include <span>
#include <vector>

#include "src/convolve/convolver.hpp"

namespace rldecon {

/// Where each view's pixels lie on the image, and an order for adding the views up that does not
/// depend on the threads.
class ViewPlacement {
 public:
  explicit ViewPlacement(const Workload& workload);

  /// Pixels of one row of a view that are neighbours on the image too.
  struct Segment {
    int row;
    int column;
    int length;
    /// Whether no earlier segment has these pixels of the image, so that they need no clearing.
    bool is_first;
    Index pixel;
  };
  /// Those of `count` rows from `first`, in order.
  [[nodiscard]] std::span<const Segment> segments(Index view, Index first, Index count) const;

  /// Sets of views, in the order to add them in. Those of one set do not overlap each other.
  [[nodiscard]] const std::vector<std::vector<Index>>& rounds() const { return rounds_; }
  /// The pixels that any view covers.
  [[nodiscard]] const std::vector<kernels::RowSpan>& reach() const { return reach_; }

 private:
  std::vector<std::vector<Segment>> segments_;
  std::vector<std::vector<Index>> rounds_;
  std::vector<kernels::RowSpan> reach_;
};

}  // namespace rldecon
