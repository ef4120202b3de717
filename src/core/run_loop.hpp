#pragma once

#include "rldecon/plan.hpp"
#include "src/core/solver.hpp"

namespace rldecon {

/// Iterates a solver that has been started, until `run` says to stop.
RunResult run_to_end(Engine& engine, Solver& solver, const RunOptions& run);

}  // namespace rldecon
