#include "tests/cuda/gpu/checks.hpp"

#include <chrono>
#include <cstdlib>
#include <limits>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"

namespace rldecon::gpu_checks {

std::vector<kernels::FusedLength> todays_fused_lengths() {
  const bool all = std::getenv("RLDECON_TEST_ALL_LENGTHS") != nullptr;
  auto turn = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now())
                  .time_since_epoch()
                  .count();
  std::vector<kernels::FusedLength> lengths;
  for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
    if (all || ++turn % 4 == 0) lengths.push_back(entry);
  }
  return lengths;
}

verify::Check run(const GpuCheck& check) {
  verify::Check result{.name = check.name,
                       .engine = to_string(check.engine),
                       .error = std::numeric_limits<double>::infinity(),
                       .tolerance = check.tolerance};
  try {
    result.error = check.measure();
  } catch (const Error& error) {
    result.failure = error.what();
  }
  return result;
}

}  // namespace rldecon::gpu_checks
