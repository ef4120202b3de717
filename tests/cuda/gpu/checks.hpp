#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/cuda/fused_lengths.hpp"
#include "rldecon/plan.hpp"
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
/// Pointwise operations, reductions and overlapped copies.
GpuChecks plumbing_checks();
/// Queued runs, and the reductions behind projections, summaries and traces.
GpuChecks reduction_checks();
/// A short recording on small planes, as run_recording does it.
GpuChecks recording_checks();
/// Each convention on awkward shapes, against float64.
GpuChecks awkward_shape_checks();
/// Each of the solver's options, against float64 where that defines it and else the CPU engine.
GpuChecks option_checks(CudaEngine engine);
/// Lenslet views and their batches, against the CPU's full grid.
GpuChecks view_checks();

struct RecordingResult {
  verify::Check check;
  PlanOutline outline;
  double volumes_per_second = 0;
};

/// Takes a simulated recording from pinned frames to traces as a run does, with a support, views
/// and the fast method, and compares those with the CPU's. It fails if the plan has no views.
RecordingResult run_recording(Shape volume, int frames, int iterations, Views views);

/// Turns what the library throws into a failure.
verify::Check run(const GpuCheck& check);

}  // namespace rldecon::gpu_checks
