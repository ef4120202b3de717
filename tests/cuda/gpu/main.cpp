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

/// The tables go to stderr. The automatic engine's warm medians, in seconds, go to stdout, in the
/// order of the targets in scripts/gpu-check.
int run_benchmarks() {
  const verify::BenchmarkJob headline{.options = {.device = kFirstGpu}, .warm_iterations = 50};
  std::vector jobs(4, headline);
  jobs[1].options.support = rldecon::Disc{1000, 980, 230};
  jobs[2].volume = {41, 2304, 2304};
  jobs[3].volume = {41, 2160, 2560};
  for (verify::BenchmarkJob& job : jobs) {
    for (const CudaEngine engine : {CudaEngine::cufft, CudaEngine::automatic}) {
      job.options.cuda_engine = engine;
      const verify::BenchmarkResult result = verify::benchmark(job);
      std::cerr << "--engine " << to_string(engine) << ": " << result.engine.name << " ("
                << result.engine.reason << ")\n"
                << to_string(result) << '\n';
      if (engine == CudaEngine::automatic) std::cout << result.warm.median << '\n';
    }
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string task = argc == 2 ? argv[1] : "";
  if (task != "gpu" && task != "checks" && task != "kernel-checks" && task != "bench") {
    std::cerr << "usage: rldecon_gpu_check gpu|checks|kernel-checks|bench\n";
    return 2;
  }
  const std::string gpu = rldecon::choose_device(kFirstGpu).name;
  if (task == "gpu") {
    std::cout << gpu << '\n';
    return 0;
  }
  if (task == "bench") return run_benchmarks();
  return run_checks(task == "checks" ? verify::SelftestScope::full : verify::SelftestScope::quick);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
