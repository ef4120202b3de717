#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/options.hpp"
#include "src/verify/selftest.hpp"

// What a CUDA device must pass besides the selftest. All of it runs on cuda:0.
namespace rldecon::gpu_checks {

/// The accuracy that the project promises. Sound engines stay near 1e-6, and one misplaced pixel
/// gives more than 1e-2.
constexpr double kPromisedAccuracy = 1e-5;

struct GpuCheck {
  std::string name;
  CudaEngine engine;
  /// A relative error, or for a yes-or-no question 0 or 1.
  std::function<double()> measure;
  double tolerance = kPromisedAccuracy;
};

using GpuChecks = std::vector<GpuCheck>;

/// Each convolution of the Convolver interface, against direct sums in float64.
GpuChecks convolution_checks(CudaEngine engine);
/// One length as a row and as a column, with and without a support.
GpuChecks fused_length_checks(const kernels::FusedLength& entry);
/// The lengths for the Catch2 tests. All of them take minutes on the test double, so this is five
/// unless RLDECON_TEST_ALL_LENGTHS is set.
std::vector<kernels::FusedLength> tested_fused_lengths();
/// Pointwise operations, reductions and overlapped copies.
GpuChecks plumbing_checks();
/// Queued runs, and the reductions behind projections, summaries and traces.
GpuChecks reduction_checks();
/// Each convention on awkward shapes, against float64.
GpuChecks awkward_shape_checks();
/// Each of the solver's options, against float64 where that defines it and else the CPU engine.
GpuChecks option_checks(CudaEngine engine);
/// Lenslet views and their batches, against the CPU's full grid.
GpuChecks view_checks();

/// Turns what the library throws into a failure.
verify::Check run(const GpuCheck& check);

}  // namespace rldecon::gpu_checks
