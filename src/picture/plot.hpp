#pragma once

#include <span>

#include "src/picture/canvas.hpp"

namespace rldecon::picture {

/// The I-divergence against the iteration, on a logarithmic scale.
Canvas plot_divergence(std::span<const double> divergence, Index width);

}  // namespace rldecon::picture
