#include "src/verify/benchmark.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <iomanip>
#include <sstream>

#include "rldecon/error.hpp"
#include "src/base/clock.hpp"
#include "src/base/host_memory.hpp"
#include "src/verify/simulation.hpp"

namespace rldecon::verify {
namespace {

std::size_t least_traffic(const PlanOutline& outline, Model model) {
  const Index kernels = model == Model::volume ? 1 : outline.volume.depth;
  // Views read their spectra once for the whole batch.
  const Index bins = kernels * bins_of(outline.grid).size() * std::max<Index>(outline.views, 1) /
                     (outline.views > 0 ? outline.batch : 1);
  return 2 * sizeof(float) * outline.volume.size() + sizeof(std::complex<float>) * bins;
}

// Checking one plane is enough. All planes add to the same model image, so a NaN in any of them
// soon spreads to the others.
void require_finite_estimate(Plan& plan) {
  std::vector<float> plane(plan.volume_shape().plane_size());
  plan.read_plane(plan.volume_shape().depth / 2, plane);
  if (!std::ranges::all_of(plane, [](float value) { return std::isfinite(value); })) {
    throw Error("the estimate is no longer finite, so these times would mean nothing");
  }
}

}  // namespace

BenchmarkResult benchmark(const BenchmarkJob& job) {
  if (job.warm_iterations < 1) throw InputError("a benchmark needs at least one warm iteration");
  const Model model = job.options.psf.model;
  const Simulation simulation(
      {.volume = job.volume, .model = model, .psf_shape = job.psf_shape, .lenslets = job.lenslets});
  const PlaneSource psf = job.psf.value_or(simulation.psf());
  BenchmarkResult result{.psf = psf.shape, .frame = simulation.frame_shape()};

  Options options = job.options;
  options.fails_on_disagreement = true;
  std::optional<Plan> made;
  result.plan_seconds =
      seconds_taken([&] { made.emplace(psf, result.frame, options).synchronize(); });
  Plan& plan = made.value();
  const Stack frame = simulation.frame();
  const std::vector<AnyStackView> batch(plan.outline().batch, frame.view());
  const auto seconds_a_frame = [&](const auto& work) {
    return seconds_taken([&] {
             work();
             plan.synchronize();
           }) /
           static_cast<double>(batch.size());
  };
  result.start_seconds = seconds_a_frame([&] { plan.start_batch(batch); });
  const auto one_iteration = [&] { plan.iterate(); };
  result.first_iteration_seconds = seconds_a_frame(one_iteration);
  result.warm_seconds.resize(job.warm_iterations);
  for (double& seconds : result.warm_seconds) seconds = seconds_a_frame(one_iteration);
  require_finite_estimate(plan);

  result.outline = plan.outline();
  result.engine = plan.engine();
  result.warm = summarize(result.warm_seconds);
  result.least_traffic_bytes = least_traffic(result.outline, model);
  result.peak_resident_bytes = peak_resident_bytes();
  return result;
}

std::string to_string(const BenchmarkResult& result) {
  constexpr double kMilli = 1e3;
  constexpr double kMega = 1e6;
  constexpr double kGiga = 1e9;
  const auto megabytes = [](std::size_t bytes) { return static_cast<double>(bytes) / kMega; };
  const Summary& warm = result.warm;
  std::ostringstream text;
  text << std::fixed << std::setprecision(3)  //
       << "job              PSF " << to_string(result.psf) << ", frame " << to_string(result.frame)
       << ", grid " << to_string(result.outline.grid) << "\n"
       << "views            " << result.outline.views << ", with a batch of "
       << result.outline.batch << "; times are for each frame\n"
       << "engine           " << result.engine.name << " on " << result.engine.device.name << "\n"
       << "set-up           " << result.plan_seconds * kMilli << " ms for the plan, "
       << result.start_seconds * kMilli << " ms for a frame\n"
       << "first iteration  " << result.first_iteration_seconds * kMilli << " ms\n"
       << "warm iterations  " << warm.median * kMilli << " ms (median of " << warm.count
       << "; mean " << warm.mean * kMilli << ", deviation " << warm.deviation * kMilli
       << ", minimum " << warm.minimum * kMilli << ", maximum " << warm.maximum * kMilli << ")\n"
       << std::setprecision(1) << "bandwidth        " << result.bytes_per_second() / kGiga
       << " GB/s, counting only the " << megabytes(result.least_traffic_bytes)
       << " MB that an iteration must move\n"
       << "peak memory      " << megabytes(result.peak_resident_bytes) << " MB for the process; "
       << "the plan holds " << megabytes(result.engine.bytes) << " MB on its device\n";
  return text.str();
}

}  // namespace rldecon::verify
