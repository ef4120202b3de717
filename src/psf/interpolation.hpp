#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "rldecon/stack.hpp"

namespace rldecon::psf {

/// Lagrange's weights for the value at `position` of a function sampled at whole numbers.
template <int Count>
struct Stencil {
  explicit Stencil(double position)
      : first(static_cast<Index>(std::floor(position)) - (Count / 2 - 1)) {
    const double offset = position - static_cast<double>(first);
    for (int i = 0; i < Count; ++i) {
      weights[i] = 1;
      for (int j = 0; j < Count; ++j) {
        if (j != i) weights[i] *= (offset - j) * (1.0 / (i - j));
      }
    }
  }

  Index first;
  std::array<double, Count> weights{};
};

struct Node {
  double position;
  double weight;
};

/// A Gauss-Legendre rule for a function whose phase changes by at most `radians` from `low` to
/// `high`. It uses four points for every three radians, which leaves an error of 4e-6.
inline std::vector<Node> quadrature(double low, double high, double radians) {
  constexpr std::array<Node, 2> kRule{
      {{0.3399810435848563, 0.6521451548625461}, {0.8611363115940526, 0.3478548451374538}}};
  const auto panels = static_cast<Index>(radians / 3) + 1;
  const double half = (high - low) / static_cast<double>(2 * panels);
  std::vector<Node> nodes;
  for (Index panel = 0; panel < panels; ++panel) {
    const double middle = low + static_cast<double>(2 * panel + 1) * half;
    for (const auto [position, weight] : kRule) {
      nodes.push_back({middle - position * half, weight * half});
      nodes.push_back({middle + position * half, weight * half});
    }
  }
  return nodes;
}

}  // namespace rldecon::psf
