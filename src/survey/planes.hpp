#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "rldecon/spectrum.hpp"
#include "src/base/arithmetic.hpp"

// Throughout this folder, a pixel that is NaN is masked, and no measure counts it.
namespace rldecon::survey {

inline double real(Index value) { return static_cast<double>(value); }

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

/// Calls visit(kernel) for up to `most` kernels, spread over a PSF's depths and cleaned as
/// `options` ask, and returns the PSF's origin. They come from `spectrum` if there is one. Throws
/// InputError.
Point visit_kernels(const PlaneSource& psf, const std::optional<SpectrumSource>& spectrum,
                    const Options& options, Index most,
                    const std::function<void(StackView)>& visit);

/// Whether the image jumps from one face to the opposite one, as it does where light has left the
/// frame. It does not if its edges are dark, or if it was simulated with light that wraps around.
bool loses_light(const PlaneSource& image);

}  // namespace rldecon::survey
