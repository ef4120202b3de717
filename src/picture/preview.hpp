#pragma once

#include <span>
#include <string>

#include "src/picture/projections.hpp"

namespace rldecon::picture {

struct PreviewDetails {
  std::string title;
  /// The depth spacing over the pixel size, or 0 if it is not known.
  double depth_aspect = 0;
  /// Plotted under the projections, unless it is empty.
  std::span<const double> divergence;
};

/// The top view, with the side view to its right, the front view below it and a key to the depths.
Canvas draw_preview(const Projections& projections, const PreviewDetails& details = {});

/// The I-divergence against the iteration, on a logarithmic scale.
Canvas plot_divergence(std::span<const double> divergence, Index width);

/// The pictures from left to right.
Canvas side_by_side(std::span<const Canvas> pictures);

}  // namespace rldecon::picture
