#include "src/convolve/cpu/engine.hpp"

#include "rldecon/error.hpp"
#include "src/base/host_memory.hpp"
#include "src/convolve/cpu/full_grid.hpp"
#include "src/convolve/views/view_convolver.hpp"

namespace rldecon::cpu {

std::size_t least_bytes(const Workload& workload, const kernels::cpu::KernelSet& kernel_set,
                        int threads) {
  const auto total = [&](const auto& layout) {
    return layout.bytes() + workload.solver_bytes +
           workload.solver_volumes * float_bytes(layout.volume_layout().size());
  };
  threads = Team(threads).threads();
  return workload.views.empty() ? total(SweepLayout(workload, kernel_set.lanes, threads))
                                : total(ViewLayout(workload, kernel_set.lanes, threads));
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
  if (workload.views.empty()) {
    engine.convolver = std::make_unique<SweepConvolver>(*engine.device, workload, kernel_set);
  } else {
    engine.convolver = std::make_unique<ViewConvolver>(*engine.device, workload, kernel_set);
  }
  return engine;
}

}  // namespace rldecon::cpu
