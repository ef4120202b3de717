#include "src/base/team.hpp"

#include <cstdlib>

#include "src/base/control_group.hpp"

namespace rldecon {

int default_thread_count() {
  const char* asked = std::getenv("OMP_NUM_THREADS");
  if (asked != nullptr && std::strtol(asked, nullptr, 10) > 0) return omp_get_max_threads();
  // OpenMP knows which cores the process may use, but not for how much of the time. Threads beyond
  // the quota spend it waiting for each other.
  static const int kQuota = control_group_limits().cores;
  return std::min(omp_get_max_threads(), kQuota);
}

}  // namespace rldecon
