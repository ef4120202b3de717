#include <cfloat>

#include "src/base/team.hpp"
#include "tests/core/kernel_set_checks.hpp"

namespace rldecon::test {

TEST_CASE("On ARM the NEON kernels are chosen and match float64") {
  const kernels::cpu::KernelSet& chosen = cpu::kernel_set_for(Simd::automatic);
  CHECK(std::string(chosen.name) == "neon");
  check_kernel_set(chosen);
}

TEST_CASE("On ARM denormals are flushed only while a team works") {
  const volatile float least = FLT_MIN;
  volatile float half = 1;
  Team(1).for_each(1, [&](Index /*task*/, int /*thread*/) { half = least / 2; });
  CHECK(half == 0);
  CHECK(least / 2 > 0);
}

}  // namespace rldecon::test
