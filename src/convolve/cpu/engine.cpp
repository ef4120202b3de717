#include "src/convolve/cpu/engine.hpp"

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/convolve/cpu/full_grid.hpp"

namespace rldecon::cpu {

std::size_t least_bytes(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                        int threads) {
  const SweepLayout layout(workload, kernel_set.lanes, Team(threads).threads());
  const auto volume = static_cast<std::size_t>(layout.volume_layout().size()) * sizeof(float);
  return layout.bytes() + workload.solver_volumes * volume + workload.solver_bytes;
}

Engine make_engine(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                   int threads) {
  // The system grants memory that it does not have, and kills the process when it is touched.
  const std::size_t needed = least_bytes(workload, kernel_set, threads);
  if (const auto limit = host_memory_limit(); limit && needed > *limit) {
    throw OutOfMemory("the job needs " + describe_bytes(needed) + " of memory, and there are " +
                          describe_bytes(*limit) + ". Try --support, --planes or a smaller frame.",
                      needed);
  }
  Engine engine{make_device(kernel_set, threads)};
  engine.convolver = std::make_unique<SweepConvolver>(*engine.device, workload, kernel_set);
  return engine;
}

}  // namespace rldecon::cpu
