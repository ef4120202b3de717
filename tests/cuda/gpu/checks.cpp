#include "tests/cuda/gpu/checks.hpp"

#include <cstdlib>
#include <limits>
#include <set>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"

namespace rldecon::gpu_checks {

std::vector<kernels::FusedLength> tested_fused_lengths() {
  const bool all = std::getenv("RLDECON_TEST_ALL_LENGTHS") != nullptr;
  // Between them these have every radix, and both sizes of block.
  const std::set<int> usual{64, 1080, 2048, 2160, 3200};
  std::vector<kernels::FusedLength> lengths;
  for (const kernels::FusedLength& entry : kernels::kFusedLengths) {
    if (all || usual.contains(entry.length())) lengths.push_back(entry);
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
