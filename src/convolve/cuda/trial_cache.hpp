#pragma once

#include "src/device/cuda/backend.hpp"
#include "src/convolve/cuda/engine_trial.hpp"

namespace rldecon::cuda {

/// What try_engines finds on `card`, whose index is `index`. The verdict comes from the user's
/// cache folder if the same trial has run there before, and is otherwise stored in it. A cache that
/// cannot be read or written is no error.
TrialVerdict recall_or_try_engines(const Workload& workload, int index, const Card& card);

}  // namespace rldecon::cuda
