#pragma once

#include <complex>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rldecon/options.hpp"
#include "rldecon/stack.hpp"

namespace rldecon {

/// The shape of NumPy's rfftn of a real stack of shape `grid`.
constexpr Shape bins_of(Shape grid) { return {grid.depth, grid.height, grid.width / 2 + 1}; }

/// A prepared PSF in frequency space, delivered a kernel at a time. A kernel is one plane of a
/// light-field PSF, or the whole of a 3D one.
struct SpectrumSource {
  /// The options that were asked for, except that `normalize` is never automatic.
  PsfOptions options;
  /// The shape of the PSF that it was made from, before `options.planes` picked from it.
  Shape psf_shape;
  /// The PSF pixel that was moved to the grid's corner.
  Point origin;
  /// The size of the transform. Its depth is 1 for a light field.
  Shape grid;
  /// Each kernel's sum after normalising.
  std::vector<double> kernel_sums;
  /// Writes NumPy's rfftn of one normalised kernel, of bins_shape().
  /// Called from one thread at a time.
  std::function<void(Index kernel, std::span<std::complex<float>> bins)> read;
  /// What error messages call it: a file name, say.
  std::string name;

  [[nodiscard]] Index kernel_count() const { return static_cast<Index>(kernel_sums.size()); }
  [[nodiscard]] Shape bins_shape() const { return bins_of(grid); }
};

/// Prepares and transforms `psf` on the CPU, a kernel for each call of the result's `read`. The
/// grid is the one that a plan made from it with `options` uses for `frame`, or without one the
/// PSF's own size. A padded grid depends on the device, so an automatic one is looked for.
SpectrumSource transform_psf(const PlaneSource& psf, const Options& options,
                             std::optional<Shape> frame = std::nullopt);

}  // namespace rldecon
