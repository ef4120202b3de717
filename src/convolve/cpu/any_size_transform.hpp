#pragma once

#include <complex>
#include <memory>
#include <span>

#include "rldecon/stack.hpp"

// NumPy's rfftn and irfftn, for stored spectra: their grid may have sides that no engine takes.
namespace rldecon::cpu {

class Convolver;

class ForwardTransform {
 public:
  ForwardTransform(Shape grid, int threads);
  ~ForwardTransform();

  void apply(StackView image, float scale, std::span<std::complex<float>> bins);

 private:
  int threads_;
  /// Null unless the grid is smooth.
  std::unique_ptr<Convolver> convolver_;
};

Stack inverse_transform(std::span<const std::complex<float>> bins, Shape grid, int threads);

}  // namespace rldecon::cpu
