#pragma once

#include <cmath>

#include "rldecon/error.hpp"
#include "src/verify/compare.hpp"
#include "src/verify/reference.hpp"

// What tests judge results by, beyond what the product has in src/verify.
namespace rldecon::verify {

/// The larger of two errors. Unlike std::max, it never drops a NaN.
inline double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

/// Pearson's coefficient. NaN if either side is constant or not finite.
inline double correlation(StackView a, StackView b) {
  if (a.shape != b.shape) throw InputError("cannot correlate stacks of different shapes");
  const auto count = static_cast<double>(a.shape.size());
  const double mean_a = total(a) / count;
  const double mean_b = total(b) / count;
  double aa = 0;
  double ab = 0;
  double bb = 0;
  for (Index i = 0; i < a.shape.size(); ++i) {
    const double from_a = a.data[i] - mean_a;
    const double from_b = b.data[i] - mean_b;
    aa += from_a * from_a;
    ab += from_a * from_b;
    bb += from_b * from_b;
  }
  return ab / std::sqrt(aa * bb);
}

/// What rldecon::deconvolve should return.
inline Stack reference_deconvolve(StackView frame, StackView psf, const Options& options = {},
                                  const RunOptions& run = {}) {
  Reference reference(planes_of(psf), frame.shape, options);
  reference.start(frame, run.start);
  reference.iterate(run.iterations);
  return reference.volume();
}

/// The I-divergence between the frame and the estimate's model, over the pixels in the fit.
inline double divergence_of(const Reference& reference) {
  const std::vector<double> fitted = reference.model();
  double sum = 0;
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    const double y = reference.measured_[i];
    sum += reference.seen_[i] * (fitted[i] - y) + (y > 0 ? y * std::log(y / fitted[i]) : 0);
  }
  return sum;
}

}  // namespace rldecon::verify
