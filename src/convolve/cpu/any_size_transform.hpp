#pragma once

#include <complex>
#include <memory>
#include <span>

#include "src/convolve/cpu/full_grid.hpp"

// NumPy's rfftn and irfftn, for stored spectra: their grid may have sides that no engine takes.
namespace rldecon::cpu {

class ForwardTransform {
 public:
  ForwardTransform(Shape grid, int threads);

  void apply(StackView image, float scale, std::span<std::complex<float>> bins);

 private:
  std::unique_ptr<ComputeDevice> device_;
  /// Null unless the grid is smooth.
  std::unique_ptr<SweepConvolver> convolver_;
};

Stack inverse_transform(std::span<const std::complex<float>> bins, Shape grid, int threads);

}  // namespace rldecon::cpu
