#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/cuda/double/host_dialect.hpp"

// Puts threads' accesses back together into their warps', to count what a GPU would move.
namespace cuda_double {

/// Files an access by the running thread, made from source line `line`.
void note_access(Space space, std::uintptr_t address, std::size_t bytes, int line);

/// Adds what was filed to the counters, `weight` times. Call it whenever the threads have met.
void tally_accesses(std::int64_t weight);

}  // namespace cuda_double
