#pragma once

#include <functional>
#include <optional>

#include "rldecon/spectrum.hpp"

namespace rldecon::measure {

/// Calls visit(kernel) for up to `most` kernels, spread over a PSF's depths and cleaned as
/// `options` ask, and returns the PSF's origin. They come from `spectrum` if there is one. Throws
/// InputError.
Point visit_kernels(const PlaneSource& psf, const std::optional<SpectrumSource>& spectrum,
                    const Options& options, Index most,
                    const std::function<void(StackView)>& visit);

}  // namespace rldecon::measure
