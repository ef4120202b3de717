#include "tests/cuda/gpu/checks.hpp"

#include <limits>

#include "rldecon/error.hpp"
#include "rldecon/names.hpp"

namespace rldecon::gpu_checks {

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
