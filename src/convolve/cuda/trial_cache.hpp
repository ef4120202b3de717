#pragma once

#include "src/convolve/cuda/engine_trial.hpp"
#include "src/device/cuda/backend.hpp"

namespace rldecon::cuda {

/// What try_engines finds on `gpu`, whose index is `index`. The verdict comes from the user's
/// cache folder if the same trial has run there before, and is otherwise stored in it. A cache that
/// cannot be read or written is no error.
TrialVerdict recall_or_try_engines(const Workload& workload, int index, const Gpu& gpu);

}  // namespace rldecon::cuda
