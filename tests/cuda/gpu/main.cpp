// The program behind scripts/gpu-check. It links only the core.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

#include "rldecon/rldecon.hpp"
#include "src/verify/benchmark.hpp"
#include "tests/cuda/gpu/checks.hpp"
#include "tests/support/no_trial_cache.hpp"

namespace {

using rldecon::CudaEngine;
namespace gpu_checks = rldecon::gpu_checks;
namespace verify = rldecon::verify;

constexpr rldecon::Device kFirstGpu{rldecon::DeviceKind::cuda};

int run_checks(verify::SelftestScope scope) {
  int count = 0;
  int failures = 0;
  const auto show = [&](const verify::Check& check) {
    ++count;
    failures += check.passed() ? 0 : 1;
    std::cout << to_string(check) << '\n' << std::flush;
  };
  std::vector groups{gpu_checks::plumbing_checks(),
                     gpu_checks::reduction_checks(),
                     gpu_checks::view_checks(),
                     gpu_checks::recording_checks(),
                     gpu_checks::convolution_checks(CudaEngine::cufft),
                     gpu_checks::convolution_checks(CudaEngine::fused),
                     gpu_checks::option_checks(CudaEngine::fused)};
  // A sanitizer may run out of time, so the lengths nearest to the usual cameras' come first.
  std::vector lengths(std::begin(rldecon::kernels::kFusedLengths),
                      std::end(rldecon::kernels::kFusedLengths));
  std::ranges::sort(lengths, {}, [](const auto& entry) { return std::abs(entry.length() - 2304); });
  for (const auto& entry : lengths) {
    groups.push_back(gpu_checks::fused_length_checks(entry));
  }
  if (scope == verify::SelftestScope::full) {
    groups.push_back(gpu_checks::option_checks(CudaEngine::cufft));
    groups.push_back(gpu_checks::awkward_shape_checks());
  }
  for (const auto& group : groups) {
    for (const auto& check : group) show(gpu_checks::run(check));
  }
  if (scope == verify::SelftestScope::full) verify::selftest({.device = kFirstGpu}, scope, show);
  std::cout << count - failures << " of " << count << " checks passed\n";
  return failures == 0 ? 0 : 1;
}

/// The tables go to stderr, and the fused engine's seconds an iteration at the headline size to
/// stdout. A benchmark throws if the automatic engine's trial finds it wrong.
int run_benchmarks() {
  const verify::BenchmarkJob headline{
      .options = {.device = kFirstGpu, .views = rldecon::Views::off}, .warm_iterations = 50};
  std::vector jobs(4, headline);
  jobs[1].options.support = rldecon::Disc{1000, 980, 230};
  jobs[2].volume = {41, 2304, 2304};
  jobs[3].volume = {41, 2160, 2560};
  for (verify::BenchmarkJob& job : jobs) {
    std::string timed;
    for (const CudaEngine engine : {CudaEngine::automatic, CudaEngine::fused, CudaEngine::cufft}) {
      if (timed == to_string(engine)) continue;
      job.options.cuda_engine = engine;
      const verify::BenchmarkResult result = verify::benchmark(job);
      if (timed.empty()) timed = result.engine.name;
      std::cerr << "--engine " << to_string(engine) << ": " << result.engine.name << " ("
                << result.engine.reason << ")\n"
                << to_string(result) << '\n';
      if (&job == jobs.data() && result.engine.name == "fused")
        std::cout << result.warm.median << '\n';
    }
  }
  return 0;
}

int time_recording() {
  constexpr int kFrames = 403;
  constexpr int kIterations = 25;
  const auto [check, plan, speed] =
      gpu_checks::run_recording({41, 2048, 2048}, kFrames, kIterations, rldecon::Views::automatic);
  std::cout << to_string(check) << '\n';
  if (!check.passed()) return 1;
  std::cout << speed << " volumes a second, or " << 1e3 / speed / kIterations
            << " ms an iteration for each frame: " << kFrames << " frames of " << kIterations
            << " fast iterations, on " << plan.views << " views in batches of " << plan.batch
            << '\n';
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string task = argc == 2 ? argv[1] : "";
  if (task != "gpu" && task != "checks" && task != "kernel-checks" && task != "bench" &&
      task != "recording") {
    std::cerr << "usage: rldecon_gpu_check gpu|checks|kernel-checks|bench|recording\n";
    return 2;
  }
  const std::string gpu = rldecon::choose_device(kFirstGpu).name;
  if (task == "gpu") {
    std::cout << gpu << '\n';
    return 0;
  }
  if (task == "recording") return time_recording();
  if (task == "bench") return run_benchmarks();
  return run_checks(task == "checks" ? verify::SelftestScope::full : verify::SelftestScope::quick);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
